#include "sampling/filters/totals.h"

#include <algorithm>

namespace nextok::sampling {
namespace {

// Calls add(scores, count) for every block that may have a candidate. Returns how many there are.
template <class Add>
std::size_t add_candidates(const ScoreRow& row, const Add& add) {
  std::size_t candidates = 0;
  row.for_each_run(row.bounds(), kLowestScore, [&](std::size_t first, std::size_t blocks) {
    const float* scores = row.read(first, blocks);
    add(scores, blocks * kBlock);
    candidates += row.kernels().count_at_least(scores, blocks * kBlock, kLowestScore);
  });
  return candidates;
}

}  // namespace

Totals totals_of(const ScoreRow& row, float best, float temperature) {
  Totals totals;
  totals.count = add_candidates(row, [&](const float* scores, std::size_t count) {
    row.kernels().add_to_totals(scores, count, best, temperature, totals);
  });
  return totals;
}

Totals totals_of(const ScoreRow& row, Ranked candidates, float temperature) {
  Totals totals = {.count = candidates.size()};
  for (std::size_t first = 0; first < candidates.size(); first += kChunk) {
    const Ranked chunk = candidates.subspan(first, std::min(kChunk, candidates.size() - first));
    const auto scores = scores_of(row, chunk, kBlock);
    row.kernels().add_to_totals(scores.data(), scores.size(), score_of(candidates.front()),
                                temperature, totals);
  }
  return totals;
}

double deviation_of(const ScoreRow& row, float best) {
  GapSums sums;
  const std::size_t candidates = add_candidates(row, [&](const float* scores, std::size_t count) {
    row.kernels().add_gaps(scores, count, best, sums);
  });
  return sums.deviation(candidates);
}

}  // namespace nextok::sampling
