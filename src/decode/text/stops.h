#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/utf8.h"
#include "decode/text/matcher.h"
#include "decode/text/sentences.h"
#include "decode/text/words.h"
#include "nextok/decode/text_stream.h"

namespace nextok::decoding {

// Throws SettingError if this setting has a string that is empty or not UTF-8.
void check_strings(std::string_view setting, std::span<const std::string> strings);

// Watches a stream of UTF-8 for where it should stop: at a stop string, after a sentence, or after
// a number of words.
class StopFinder {
 public:
  explicit StopFinder(const TextOptions& options);

  // Takes one byte. If the text should stop, returns how many of its last bytes to leave out.
  // Otherwise it returns 0.
  std::size_t step(char byte);

  // How many of the last bytes a stop may yet leave out.
  [[nodiscard]] std::size_t pending() const;

  // Forgets partial matches, so that no stop spans this point.
  void restart();

  // The stop string for which step() has just returned `length`, or nothing if it was for none.
  [[nodiscard]] std::string_view found(std::size_t length) const;

  [[nodiscard]] bool is_stop(std::string_view text) const;

 private:
  struct Watch {
    Matcher matcher;
    std::uint32_t matched = 0;
  };

  std::size_t step_char(char32_t code, std::size_t size);
  // How many bytes follow an offset that a finder gave, or 0 if that is not after start_.
  [[nodiscard]] std::size_t bytes_after(std::size_t end) const {
    return end > start_ ? offset_ - end : 0;
  }

  std::vector<Watch> watches_;
  std::optional<SentenceFinder> sentences_;
  std::optional<WordFinder> words_;
  std::size_t words_left_;  // Before the last one.
  base::PartialChar char_;
  std::size_t start_;   // The offset after TextOptions::before, or at the last restart().
  std::size_t offset_;  // After the last whole character.
};

}  // namespace nextok::decoding
