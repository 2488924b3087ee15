#include "sampling/filters/mass_histogram.h"

#include <numeric>

#include "sampling/row/ranked.h"
#include "sampling/row/top.h"

namespace nextok::sampling {

MassHistogram::MassHistogram(const ScoreRow& row, float best, float temperature)
    : row_(&row), best_(best), temperature_(temperature) {
  auto& sums = row.space().bin_sums;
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
  const std::size_t bin = first_above(row_->space().bin_sums, mass);
  const std::uint64_t before = mass_before(bin);
  const Ranked members = between(*row_, lowest_score_in(bin), highest_score_from(bin));
  const RunningSums sums = running_sums(*row_, members, best_, temperature_);
  const std::size_t index = first_above(sums, mass - before);
  return {.rank = members[index], .running_sum = before + sums[index]};
}

float MassHistogram::highest_score_from(std::size_t bin) const {
  return bin == 0 ? best_ : std::nextafter(lowest_score_in(bin - 1), kNoCandidate);
}

// Bins never rise with the score, so bisect.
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
