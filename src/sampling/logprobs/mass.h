#pragma once

#include <cmath>
#include <cstdint>

#include "nextok/sampling/logits.h"

namespace nextok::sampling {

// The softmax of an untouched row, summed from the draw's integer weights. Unlike a logprob it is
// the same on every CPU, so a reply's text may depend on it.
struct Mass {
  float best = 0;
  double total = 1;   // Relative to the best token.
  double masked = 0;  // The probability of the tokens that a mask allows.

  [[nodiscard]] double probability(float logit) const {
    return std::exp(double{logit} - double{best}) / total;
  }
};

// The row must have a finite best logit. The mask may be shorter than the row.
Mass mass_of(Logits logits, TokenMask mask);

}  // namespace nextok::sampling
