#pragma once

#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

// typical_p keeps the candidates whose depth is nearest the mean, so they are adjacent in rank.
namespace nextok::sampling {

Ranked typical_survivors(const ScoreRow& row, Ranked candidates, double typical_p,
                         float temperature);

// The survivors among the row's candidates, or none if bounds on the tail leave them open.
Ranked try_typical_survivors(ScoreRow& row, double typical_p, float temperature);

// Drops the row's other candidates.
void keep_typical(ScoreRow& row, double typical_p, float temperature);

}  // namespace nextok::sampling
