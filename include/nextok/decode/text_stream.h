#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "nextok/decode/vocabulary.h"
#include "nextok/token.h"

namespace nextok {

// Whole UTF-8 characters of one region.
struct TextPiece {
  std::string_view text;
  Region region = Region::visible;
  // The text is a marker that opens or closes the region, markup, or one marker token.
  bool is_marker = false;
};

struct TextOptions {
  // Stop strings end the visible text, and are not delivered. One that equals a region marker or a
  // control token's text stops at that marker or token. White space between a closing marker and
  // the answer is not searched.
  std::span<const std::string> stop = {};
  Region region = Region::visible;
  bool starts_text = false;  // Drops the tokenizer's space prefix.
  std::size_t skip = 0;      // How many of the first bytes to leave out, as after token healing.
  // These two end the visible text as the settings of the same names do.
  bool stop_at_sentence_end = false;
  std::size_t max_words = 0;
  // The last few words of the text that this continues, since "Dr" there changes what "." means.
  std::string_view before = {};
};

// Turns tokens into text, in constant time for each. It holds back only what may yet become a
// character, a marker or a stop. Bytes that are not UTF-8 become U+FFFD.
class TextStream {
 public:
  // Throws SettingError for a stop string that is empty or not UTF-8.
  explicit TextStream(const Vocabulary& vocabulary, const TextOptions& options = {});
  TextStream(const TextStream&) = delete;
  TextStream(TextStream&& other) noexcept;
  TextStream& operator=(const TextStream&) = delete;
  TextStream& operator=(TextStream&& other) noexcept;
  ~TextStream();

  // Each returns the pieces that became final, valid until the next call. Without `may_stop`, a
  // stop string that this token completes is text like any other.
  std::span<const TextPiece> push(Token token, bool may_stop = true);
  std::span<const TextPiece> flush();

  // Once a stop string is complete, further tokens are ignored.
  [[nodiscard]] bool stopped() const;

  // The stop string that ended the text. It is empty if none did, as after a sentence.
  [[nodiscard]] const std::string& stop_string() const;

  // All the pieces so far, joined.
  [[nodiscard]] const std::string& text() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace nextok
