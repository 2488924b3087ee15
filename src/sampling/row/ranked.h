#pragma once

#include "sampling/row/rank.h"

#include <cstddef>
#include <cstdint>
#include <span>

#include "sampling/row/score_row.h"

namespace nextok::sampling {

// Candidates, best first, in the workspace's `ranks`. Making another list overwrites them.
using Ranked = std::span<const Rank>;

// The running sums of a list's weights, in the workspace's `sums`.
using RunningSums = std::span<const std::uint64_t>;

// Sorts the workspace's first `count` ranks, in linear time. Ranks of equal score must be in id
// order already.
Ranked sort_ranks(const ScoreRow& row, std::size_t count);

// Writes up to kChunk candidates' scores to the workspace, padded with -inf to a multiple of
// `unit`.
std::span<const float> scores_of(const ScoreRow& row, Ranked ranked, std::size_t unit);

RunningSums running_sums(const ScoreRow& row, Ranked ranked, float best, float temperature);

// The index of the first sum above `mass`, or the number of sums.
std::size_t first_above(RunningSums sums, std::uint64_t mass);

// How many candidates have a score of at least `floor`.
std::size_t count_reaching(Ranked ranked, float floor);

// The best `count` of the candidates that reach the threshold, which may be none.
Ranked best_reaching(const ScoreRow& row, float threshold, std::size_t count);

// The best `count` candidates, or all if there are fewer. Throws LogitsError if there is none.
Ranked top_k(ScoreRow& row, std::size_t count);

// Every candidate whose score is in [low, high].
Ranked between(const ScoreRow& row, float low, float high);

// Appends the same candidates in id order, and returns the new end.
Rank* gather_between(const ScoreRow& row, float low, float high, Rank* end);

}  // namespace nextok::sampling
