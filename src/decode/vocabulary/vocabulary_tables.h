#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "decode/text/regions.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::decoding {

// The text tokens, grouped by their first two bytes. A full sort would take longer than all the
// rest of building a vocabulary, and a group is small enough to search.
class PrefixIndex {
 public:
  PrefixIndex() = default;
  explicit PrefixIndex(std::span<const TokenInfo> tokens);

  // Calls visit(token) for each text token that starts with `bytes`, or that `bytes` starts with.
  template <class Visit>
  void for_each_prefix_match(const Vocabulary& vocabulary, std::string_view bytes,
                             const Visit& visit) const {
    if (starts_.empty() || bytes.empty()) {
      return;
    }
    const std::size_t alone = group_of(bytes.substr(0, 1));
    if (bytes.size() == 1) {
      std::ranges::for_each(groups(alone, alone + kGroupsForFirstByte), visit);
      return;
    }
    std::ranges::for_each(groups(alone, alone + 1), visit);
    for (const Token token : groups(group_of(bytes), group_of(bytes) + 1)) {
      if (const std::string_view own = vocabulary.bytes(token);
          own.starts_with(bytes) || bytes.starts_with(own)) {
        visit(token);
      }
    }
  }

 private:
  static constexpr std::size_t kGroupsForFirstByte = 257;  // No second byte, or any of 256.

  static std::size_t group_of(std::string_view bytes);
  [[nodiscard]] std::span<const Token> groups(std::size_t first, std::size_t end) const {
    return std::span(tokens_).subspan(starts_[first], starts_[end] - starts_[first]);
  }

  std::vector<Token> tokens_;
  std::vector<std::uint32_t> starts_;
};

// What a Vocabulary works out once, for the rest of this layer.
struct VocabularyTables {
  static const VocabularyTables& of(const Vocabulary& vocabulary) { return *vocabulary.tables_; }

  std::string bytes;              // Every token's bytes, in id order.
  std::vector<std::size_t> ends;  // Where each token's bytes end.
  std::vector<TokenKind> kinds;
  std::vector<Token> end_tokens;
  std::vector<Token> control_tokens;
  std::vector<Token> marker_tokens;       // Sorted.
  std::vector<std::string> marker_texts;  // Of those, for marked().
  // Masks. All three allow every end token and region marker, and these text tokens:
  std::vector<std::uint32_t> pickable;        // All of them.
  std::vector<std::uint32_t> one_line;        // Those with no line break.
  std::vector<std::uint32_t> continues_word;  // Those that do not start with white space.
  // A mask of only the text tokens that go on with the word before them.
  std::vector<std::uint32_t> extends_word;
  PrefixIndex prefixes;
  RegionTracker regions = {};
  bool adds_space_prefix = false;
};

}  // namespace nextok::decoding
