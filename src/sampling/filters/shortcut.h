#pragma once

#include <optional>

#include "nextok/token.h"
#include "sampling/chain.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// What bounds on the tail's mass were enough to settle: either of these, or neither.
struct Settled {
  Ranked survivors;
  std::optional<Token> token;
};

// With no top_k, top_p and the cdf draw depend on the mass of the whole row, but only through
// comparisons. This weighs the best few candidates exactly and encloses the mass of the others, and
// answers when both ends agree. It settles the token only if `token_is_enough`.
Settled settle_by_bounds(ScoreRow& row, const Pick& pick, bool token_is_enough);

}  // namespace nextok::sampling
