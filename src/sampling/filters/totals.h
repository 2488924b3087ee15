#pragma once

#include "sampling/filters/statistics.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// Over all of the row's candidates, of which the best has this score.
Totals totals_of(const ScoreRow& row, float best, float temperature);
Totals totals_of(const ScoreRow& row, Ranked candidates, float temperature);

// The standard deviation of the scores of the row's candidates.
double deviation_of(const ScoreRow& row, float best);

}  // namespace nextok::sampling
