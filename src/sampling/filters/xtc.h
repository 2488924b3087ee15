#pragma once

#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

// XTC ("exclude top choices") drops the tokens that reach its threshold, except the last of them.
namespace nextok::sampling {

Ranked xtc_survivors(const ScoreRow& row, Ranked candidates, double threshold, float temperature);

// Drops them from the row, and returns the best candidate that is left.
Rank drop_top_choices(ScoreRow& row, double threshold, float temperature);

}  // namespace nextok::sampling
