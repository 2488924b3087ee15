#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "tokenizer/padded_text.h"
#include "tokenizer/split/rules.h"

// NOLINTBEGIN(readability-identifier-naming)
struct pcre2_real_code_8;
struct pcre2_real_match_context_8;
struct pcre2_real_match_data_8;
// NOLINTEND(readability-identifier-naming)

namespace nextok::tokenizer {

struct FreeWithPcre2 {
  void operator()(pcre2_real_code_8* code) const;
  void operator()(pcre2_real_match_context_8* context) const;
  void operator()(pcre2_real_match_data_8* data) const;
};

// A rule's patterns, compiled. Threads may share it.
class CompiledRule {
 public:
  // The shortcut changes no word, as a test shows by leaving it out.
  explicit CompiledRule(const SplitRule& rule, bool takes_shortcut = true);

 private:
  friend class Splitter;

  std::vector<std::unique_ptr<pcre2_real_code_8, FreeWithPcre2>> patterns_;
  std::unique_ptr<pcre2_real_match_context_8, FreeWithPcre2> context_;
  bool takes_shortcut_;
  bool has_jit_ = true;  // Some systems allow no generated code.
};

// Splits texts into words. One thread uses it.
class Splitter {
 public:
  explicit Splitter(const CompiledRule& rule);

  // Calls `take` with each word. The text is valid UTF-8, and part of a PaddedText.
  template <class Take>
  void split(std::string_view text, const Take& take, std::size_t stage = 0) {
    const bool is_last = stage + 1 == rule_->patterns_.size();
    const bool takes_shortcut = is_last && rule_->takes_shortcut_;
    const auto pass_on = [&](std::string_view piece) {
      is_last ? take(piece) : split(piece, take, stage + 1);
    };
    while (!text.empty()) {
      if (const std::size_t size = takes_shortcut ? plain_word_size(text) : 0; size != 0) {
        take(text.substr(0, size));
        text.remove_prefix(size);
        continue;
      }
      const auto [start, end] = find(stage, text);
      if (start != 0) {
        pass_on(text.substr(0, start));
      }
      if (start != end) {
        pass_on(text.substr(start, end - start));
      }
      text.remove_prefix(end);
    }
  }

 private:
  struct Match {
    std::size_t start;
    std::size_t end;
  };

  // ASCII, but for letters and the apostrophe.
  static constexpr std::array<bool, 256> kEndsPlainWord = [] {
    std::array<bool, 256> ends = {};
    for (std::size_t byte = 0; byte < 0x80; ++byte) {
      ends[byte] = byte != '\'' && ((byte | 0x20U) < 'a' || (byte | 0x20U) > 'z');
    }
    return ends;
  }();

  // How many of eight bytes are lower-case ASCII letters, before the first that is not.
  static std::size_t count_lower_case(std::uint64_t bytes) {
    constexpr std::uint64_t kEach = 0x0101010101010101;
    const std::uint64_t low = bytes & 0x7F * kEach;
    const std::uint64_t is_letter = (low + (0x80 - 'a') * kEach) & ~(low + (0x7F - 'z') * kEach);
    return static_cast<std::size_t>(std::countr_zero((~is_letter | bytes) & 0x80 * kEach)) / 8;
  }

  // Most of English is words such as " word" or " Word", and a comma or full stop before a space.
  // Every rule splits those alike, and this is several times as fast as a match. 0 for any other.
  static std::size_t plain_word_size(std::string_view text) {
    const char* const bytes = text.data();
    const std::size_t first = bytes[0] == ' ' ? 1 : 0;
    constexpr std::uint64_t kFirstToLowerCase = 0x20;
    const std::size_t head = count_lower_case(load_eight(bytes + first) | kFirstToLowerCase);
    const std::size_t tail = count_lower_case(load_eight(bytes + first + 8));
    const std::size_t size = first + head + (head / 8 * tail);
    if (head == 0) {
      return (bytes[0] == ',' || bytes[0] == '.') && bytes[1] == ' ' ? 1 : 0;
    }
    return size < text.size() && kEndsPlainWord[static_cast<std::uint8_t>(bytes[size])] ? size : 0;
  }

  // The first match of a stage's pattern. If there is none, an empty one at the text's end.
  Match find(std::size_t stage, std::string_view text);

  const CompiledRule* rule_;
  std::unique_ptr<pcre2_real_match_data_8, FreeWithPcre2> data_;
};

}  // namespace nextok::tokenizer
