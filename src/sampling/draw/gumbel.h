#pragma once

#include "nextok/token.h"
#include "sampling/chain.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

Token draw_gumbel(const Pick& pick, Ranked survivors, float temperature);

// Draws among all of the row's candidates, of which `best` is the first.
Token draw_gumbel(const Pick& pick, const ScoreRow& row, Rank best, float temperature);

}  // namespace nextok::sampling
