#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace nextok::decoding {

// Finds the ends of sentences in a stream of characters. docs/guides/decoding.md has the rules.
class SentenceFinder {
 public:
  // Takes the character that ends at this offset of the text. Returns the offset at which a
  // sentence has ended, if this character shows that, and otherwise 0.
  std::size_t step(char32_t code, std::size_t end);

  // Where a sentence may have ended, as later characters will tell; otherwise 0.
  [[nodiscard]] std::size_t open_end() const { return end_; }

 private:
  // What must follow a mark, for it to end the sentence.
  enum class Needs : std::uint8_t { nothing, space, space_and_capital, line_break };

  [[nodiscard]] Needs needs_of(char32_t mark) const;
  void remember(char32_t code);

  std::size_t end_ = 0;  // After the last marks and their closing quotes.
  Needs needs_ = Needs::space;
  bool has_space_ = false;  // White space has followed end_.
  bool is_exclaimed_ = false;
  std::u32string word_;  // The end of the run of letters and full stops that the text ends with.
  bool word_starts_line_ = true;
  char32_t last_ = '\n';
};

}  // namespace nextok::decoding
