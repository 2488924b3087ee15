#pragma once

// Exact sums of weights over a whole row, without sorting it.

#include <cstdint>

#include "sampling/filters/statistics.h"
#include "sampling/row/rank.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// The totals of all the row's candidates, whose highest score is `best`, or of a list.
Totals totals_of(const ScoreRow& row, float best, float temperature);
Totals totals_of(const ScoreRow& row, Ranked candidates, float temperature);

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

  MassHistogram(const ScoreRow& row, float best, float temperature);

  [[nodiscard]] std::uint64_t total() const { return row_->workspace().bin_sums.back(); }

  // The first candidate whose running sum is above `mass`, which must be below total().
  [[nodiscard]] Found find(std::uint64_t mass) const;

  [[nodiscard]] std::uint64_t mass_before(std::size_t bin) const {
    return bin == 0 ? 0 : row_->workspace().bin_sums[bin - 1];
  }

  // The lowest score in this bin or an earlier one, and the highest in it or a later one.
  [[nodiscard]] float lowest_score_in(std::size_t bin) const;
  [[nodiscard]] float highest_score_from(std::size_t bin) const;

 private:
  const ScoreRow* row_;
  float best_;
  float temperature_;
};

}  // namespace nextok::sampling
