#pragma once

#include <cstdint>

#include "sampling/row/rank.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// The exact weight of every candidate, summed in bins of score. It finds a running sum anywhere in
// a flat row by sorting one bin alone. It lives in the workspace, so one exists at a time.
class MassHistogram {
 public:
  struct Found {
    Rank rank = 0;
    std::uint64_t running_sum = 0;  // With this candidate's own weight.
  };

  MassHistogram(const ScoreRow& row, float best, float temperature);

  [[nodiscard]] std::uint64_t total() const { return row_->space().bin_sums.back(); }

  // The first candidate whose running sum is above `mass`, which must be below total().
  [[nodiscard]] Found find(std::uint64_t mass) const;

  [[nodiscard]] std::uint64_t mass_before(std::size_t bin) const {
    return bin == 0 ? 0 : row_->space().bin_sums[bin - 1];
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
