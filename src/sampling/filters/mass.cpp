#include "sampling/filters/mass.h"

#include <algorithm>
#include <numeric>

#include "sampling/row/ranked.h"

namespace nextok::sampling {
namespace {

// Calls add(scores, count) for every block that may have a candidate. Returns the number of
// candidates.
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

MassHistogram::MassHistogram(const ScoreRow& row, float best, float temperature)
    : row_(&row), best_(best), temperature_(temperature) {
  auto& sums = row.workspace().bin_sums;
  sums.fill(0);
  // The last bin weighs nothing.
  row.for_each_run(row.bounds(), lowest_score_in(kBins - 2),
                   [&](std::size_t first, std::size_t blocks) {
                     row.kernels().add_to_bins(row.read(first, blocks), blocks * kBlock, best,
                                               temperature, sums.data());
                   });
  std::inclusive_scan(sums.begin(), sums.end(), sums.begin());
}

MassHistogram::Found MassHistogram::find(std::uint64_t mass) const {
  const std::size_t bin = first_above(row_->workspace().bin_sums, mass);
  const std::uint64_t before = mass_before(bin);
  const Ranked members = between(*row_, lowest_score_in(bin), highest_score_from(bin));
  const RunningSums sums = running_sums(*row_, members, best_, temperature_);
  const std::size_t index = first_above(sums, mass - before);
  return {.rank = members[index], .running_sum = before + sums[index]};
}

float MassHistogram::highest_score_from(std::size_t bin) const {
  return bin == 0 ? best_ : std::nextafter(lowest_score_in(bin - 1), kNoCandidate);
}

// A higher score is never in a later bin, so a binary search over the floats finds the edge.
float MassHistogram::lowest_score_in(std::size_t bin) const {
  std::uint32_t low = ordinal_of(kLowestScore);
  std::uint32_t high = ordinal_of(best_);
  while (low < high) {
    const std::uint32_t middle = low + (high - low) / 2;
    const float exponent = exponent_of(score_at(middle), best_, temperature_);
    if (static_cast<std::size_t>(exponent * kBinsPerExponent) <= bin) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return score_at(low);
}

}  // namespace nextok::sampling
