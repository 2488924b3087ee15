#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace nextok::decoding {

enum class CharKind : std::uint8_t {
  space,
  letter,     // Or a digit, or an underscore.
  ideograph,  // Of a script that has no spaces. Each is a word.
  other,
};

// By blocks of code points, since the core has no Unicode tables.
CharKind kind_of(char32_t code);

// Whether text that starts with these bytes, which may end inside a character, goes on with the
// word before it.
bool extends_word(std::string_view bytes);

// Finds the ends of words in a stream of characters. A word is a run of letters, which one
// apostrophe, hyphen, full stop or comma may join to the next: "don't", "well-known", "3.14".
class WordFinder {
 public:
  // Takes the character at these offsets of the text. Returns the offset at which a word has ended,
  // if this character shows that, and otherwise 0.
  std::size_t step(char32_t code, std::size_t start, std::size_t end);

  // Where the last word ends, if no more text comes and step() has not returned it; otherwise 0.
  [[nodiscard]] std::size_t open_end() const { return end_; }

 private:
  std::size_t end_ = 0;
  bool is_ideograph_ = false;
};

}  // namespace nextok::decoding
