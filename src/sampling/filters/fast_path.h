#pragma once

#include <optional>

#include "nextok/token.h"
#include "sampling/chain.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// At most one of these is set. If neither is, the caller must take the exact path.
struct FastPathResult {
  Ranked survivors;
  std::optional<Token> token;
};

// Without top_k, top_p and the cdf draw depend on the mass of the whole row, but only through
// comparisons. So this computes exact weights for the best few candidates (the head), and a cheap
// lower and upper bound on the mass of the rest (the tail). If both bounds give the same result,
// that is the exact result. It returns a token only if `token_is_enough`.
FastPathResult try_fast_path(ScoreRow& row, const Pick& pick, bool token_is_enough);

}  // namespace nextok::sampling
