#pragma once

// Sums of weights over a whole row, without sorting it.

#include <cstdint>
#include <optional>

#include "sampling/filters/statistics.h"
#include "sampling/filters/tail.h"
#include "sampling/row/rank.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// The totals of all the row's candidates, whose highest score is `best`, or of a list.
Totals totals_of(const ScoreRow& row, float best, float temperature);
Totals totals_of(const ScoreRow& row, Ranked candidates, float temperature);

std::size_t count_candidates(const ScoreRow& row);

// The standard deviation of the scores of the row's candidates.
double deviation_of(const ScoreRow& row, float best);

// The candidates' exact weights, summed in bins by score, best first. To find where the running sum
// passes a value, as top_p and the cdf draw must, only one bin needs sorting. The bins are in the
// workspace, so a thread can have one histogram at a time.
class MassHistogram {
 public:
  struct Found {
    Rank rank = 0;
    std::uint64_t running_sum = 0;  // With this candidate's own weight.
  };

  // The candidates below about `floor` are in no bin, and their mass is only bounded. That costs a
  // third as much for each.
  MassHistogram(const ScoreRow& row, float best, float temperature, float floor = kNoCandidate);

  [[nodiscard]] MassRange total() const { return {in_bins() + tail_.low, in_bins() + tail_.high}; }
  // The mass of top_p's survivors.
  [[nodiscard]] MassRange nucleus(double top_p) const;

  // The first candidate whose running sum is above the mass, if that is the same candidate for the
  // whole range, and is in a bin.
  [[nodiscard]] std::optional<Found> find(MassRange mass) const;

  [[nodiscard]] std::uint64_t mass_before(std::size_t bin) const {
    return bin == 0 ? 0 : row_->workspace().bin_sums[bin - 1];
  }

  // The lowest score in this bin or an earlier one, and the highest in it or a later one.
  [[nodiscard]] float lowest_score_in(std::size_t bin) const;
  [[nodiscard]] float highest_score_from(std::size_t bin) const;

 private:
  void add_above(float floor);
  [[nodiscard]] Found find_exactly(std::uint64_t mass) const;
  [[nodiscard]] std::uint64_t in_bins() const { return mass_before(kBins); }

  const ScoreRow* row_;
  float best_;
  float temperature_;
  MassRange tail_;
  std::uint64_t heaviest_in_tail_ = 0;
};

// Returns *solve(histogram), for a question about where the running sum passes `share` of the mass.
// The first histogram ends a little past that. If solve() finds it too vague, it gets a whole one.
template <class Solve>
auto solve_with_histogram(const ScoreRow& row, TailBounds& bounds, double share,
                          const Solve& solve) {
  const float best = score_of(bounds.best());
  auto result = solve(MassHistogram(row, best, bounds.temperature(), bounds.score_past(share)));
  return result ? *result : solve(MassHistogram(row, best, bounds.temperature())).value();
}

}  // namespace nextok::sampling
