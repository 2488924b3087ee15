#pragma once

#include <cstddef>
#include <vector>

#include "nextok/sampling/logits.h"
#include "nextok/token.h"

namespace nextok {

struct TokenLogprob {
  Token token = 0;
  double logprob = 0;

  bool operator==(const TokenLogprob&) const = default;
};

// One token under one distribution, in nats and within 1e-5. Reuse the object from pick to pick,
// and `top` keeps its memory.
struct Logprobs {
  double logprob = 0;
  double entropy = 0;
  double margin = 0;  // The best logprob less the second best; infinite when there is no second.
  std::vector<TokenLogprob> top;  // Best first. Tokens of probability 0 are left out.

  bool operator==(const Logprobs&) const = default;
};

// Scores any token under the softmax of the untouched row, with its best `alternatives` tokens.
// Throws LogitsError for a broken row, and InputError for a token outside it.
void raw_logprobs(Logits logits, Token token, std::size_t alternatives, Logprobs& out);

}  // namespace nextok
