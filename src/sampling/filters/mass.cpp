#include "sampling/filters/mass.h"

#include <algorithm>
#include <cmath>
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

std::size_t count_candidates(const ScoreRow& row) {
  return add_candidates(row, [](const float* /*scores*/, std::size_t /*count*/) {});
}

double deviation_of(const ScoreRow& row, float best) {
  GapSums sums;
  const std::size_t candidates = add_candidates(row, [&](const float* scores, std::size_t count) {
    row.kernels().add_gaps(scores, count, best, sums);
  });
  return sums.deviation(candidates);
}

MassHistogram::MassHistogram(const ScoreRow& row, float best, float temperature, float floor)
    : row_(&row), best_(best), temperature_(temperature) {
  auto& sums = row.workspace().bin_sums;
  sums.fill(0);
  const auto last_bin =
      static_cast<std::size_t>(exponent_of(floor, best, temperature) * kBinsPerExponent);
  // The last bin weighs nothing, so a floor in the one before it leaves no tail to bound.
  if (last_bin < kBins - 2) {
    add_above(lowest_score_in(last_bin));
  } else {
    row.for_each_run(row.bounds(), lowest_score_in(kBins - 2),
                     [&](std::size_t first, std::size_t blocks) {
                       row.kernels().add_to_bins(row.read(first, blocks), blocks * kBlock, best,
                                                 temperature, sums.data());
                     });
  }
  std::inclusive_scan(sums.begin(), sums.end(), sums.begin());
}

void MassHistogram::add_above(float floor) {
  const Kernels& kernels = row_->kernels();
  float* const high = row_->workspace().high_scores.data();
  std::size_t count = 0;
  const auto flush = [&] {
    std::fill_n(high + count, kBlock, kNoCandidate);
    kernels.add_to_bins(high, (count / kBlock + 1) * kBlock, best_, temperature_,
                        row_->workspace().bin_sums.data());
    count = 0;
  };
  double tail = 0;
  row_->for_each_run(
      row_->bounds(), lowest_score_in(kBins - 2), [&](std::size_t first, std::size_t blocks) {
        const Split split = kernels.split(row_->read(first, blocks), blocks * kBlock, floor, best_,
                                          kLog2E / temperature_, high + count);
        tail += split.low_mass * kWeightOfBest;
        count += split.high_count;
        if (count >= kChunk) {
          flush();
        }
      });
  flush();
  const auto truncation = static_cast<double>(row_->size());
  tail_ = {static_cast<std::uint64_t>(std::max(tail * (1 - kSplitSlack) - truncation, 0.0)),
           static_cast<std::uint64_t>(tail * (1 + kSplitSlack)) + 1};
  const auto at_floor = static_cast<double>(weight_of(exponent_of(floor, best_, temperature_)));
  heaviest_in_tail_ = static_cast<std::uint64_t>(at_floor * (1 + kSplitSlack)) + 1;
}

MassRange MassHistogram::nucleus(double top_p) const {
  const MassRange least = {nucleus_mass(top_p, total().low), nucleus_mass(top_p, total().high)};
  if (least.high > in_bins()) {
    return {least.low, least.high + std::min(heaviest_in_tail_, total().high - least.high)};
  }
  const std::uint64_t low = find_exactly(least.low - 1).running_sum;
  return {low, low >= least.high ? low : find_exactly(least.high - 1).running_sum};
}

std::optional<MassHistogram::Found> MassHistogram::find(MassRange mass) const {
  if (mass.high >= in_bins()) {
    return std::nullopt;
  }
  const Found found = find_exactly(mass.low);
  return found.running_sum > mass.high ? std::optional(found) : std::nullopt;
}

MassHistogram::Found MassHistogram::find_exactly(std::uint64_t mass) const {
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
