#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nextok/decode/vocabulary.h"
#include "sampling/logprobs/mass.h"

namespace nextok::engine {

// The little of a row of logits that a Lattice needs.
struct NextTokens {
  struct Entry {
    Token token = 0;
    double probability = 0;
  };

  // `typed` is what is left of the bytes that healing makes the reply repeat.
  NextTokens(const Vocabulary& vocabulary, Logits logits, Token picked, std::string_view typed);

  sampling::Mass mass;         // Its `masked` is the chance that the next token extends a word.
  std::vector<Entry> entries;  // The tokens that start like the picked one, or like `typed`.
};

// The probability that the model writes a reply's bytes, summed over the ways to spell them.
//
// There is a row only where one of the reply's own tokens starts. Another spelling counts if its
// tokens start at such places too, and is scored from the same rows. To evaluate the remaining
// spellings takes up to half as many forward passes again, and adds under 0.005 to the area under
// the ROC curve.
class Lattice {
 public:
  explicit Lattice(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {}

  // Appends a token, with the row that it was picked from.
  void append(Token token, NextTokens row);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

  // That the model's text starts with the first `size` bytes. With `ends_word`, also that no more
  // of the word follows, as far as a row tells.
  [[nodiscard]] double probability(std::size_t size, bool ends_word) const;

 private:
  struct Node {
    std::size_t offset = 0;
    double reach = 0;  // The probability of the spellings that have a token start here.
    NextTokens next;
  };

  template <class Weigh>
  [[nodiscard]] double sum_up_to(std::size_t size, const Weigh& weigh) const;

  Vocabulary vocabulary_;
  std::string bytes_;
  std::vector<Node> nodes_;  // By offset.
};

}  // namespace nextok::engine
