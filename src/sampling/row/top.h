#pragma once

#include <cstddef>

#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// The best `count` candidates, or all if there are fewer. Throws LogitsError if there is none.
Ranked top(ScoreRow& row, std::size_t count);

// Every candidate with a score from low to high.
Ranked between(const ScoreRow& row, float low, float high);

// Appends the same candidates in id order, and returns the new end.
Rank* gather_between(const ScoreRow& row, float low, float high, Rank* end);

}  // namespace nextok::sampling
