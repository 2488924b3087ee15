#pragma once

#include "sampling/ranked.h"
#include "sampling/score_row.h"
#include "sampling/statistics.h"

namespace nextok::sampling {

// Over all of the row's candidates, of which the best has this score.
Totals totals_of(const ScoreRow& row, float best, float temperature);
Totals totals_of(const ScoreRow& row, Ranked candidates, float temperature);

// The standard deviation of the scores of the row's candidates.
double deviation_of(const ScoreRow& row, float best);

}  // namespace nextok::sampling
