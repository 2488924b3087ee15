#pragma once

// Without top_k, the filters and the cdf draw depend on the mass of the whole row, but only through
// comparisons. So the best few candidates (the head) get exact weights, and the rest (the tail) a
// cheap lower and upper bound. If both bounds give the same result, that is the exact result.

#include <cstdint>
#include <optional>
#include <span>

#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// Covers the rounding in rough_mass(), its float sums, and the exact exp's own error: each is below
// 4e-5 of the mass.
inline constexpr double kRoughSlack = 2e-4;

template <class Number>
struct Range {
  Number low = 0;
  Number high = 0;
};
using MassRange = Range<std::uint64_t>;

struct Head {
  Ranked ranked;
  RunningSums sums;
  MassRange tail;
  float ceiling = 0;  // No score of the tail is above this.

  [[nodiscard]] float best() const { return score_of(ranked.front()); }
  [[nodiscard]] MassRange total() const {
    return {sums.back() + tail.low, sums.back() + tail.high};
  }
};

// Bounds on Totals::mean_depth() of the whole row.
Range<double> mean_depth(const ScoreRow& row, const Head& head, float temperature);

// Gives ever longer heads with ever tighter bounds. It works in the workspace, so a thread can have
// one at a time, and must make no other list between the calls of next().
class TailBounds {
 public:
  TailBounds(ScoreRow& row, float temperature);

  // Nothing once it has no better one.
  std::optional<Head> next();

  [[nodiscard]] Rank best() const { return best_; }
  [[nodiscard]] float temperature() const { return temperature_; }

  // These two are guesses, which only choose the cheaper way to the same result.
  // Whether the running sum reaches this share of the row's mass only after the head.
  [[nodiscard]] bool is_past_head(double share);
  // A score at which the running sum has passed that share.
  [[nodiscard]] float score_past(double share);

 private:
  void weigh_head();
  void read_to(float depth);
  [[nodiscard]] std::optional<MassRange> bound_tail() const;
  [[nodiscard]] double rough_mass(std::span<const float> scores) const;
  [[nodiscard]] double estimated_mass();

  ScoreRow* row_;
  float temperature_;
  float scale_;
  std::size_t attempt_ = 0;
  std::size_t wanted_;
  Ranked head_;
  Rank best_;
  float best_score_;
  float ceiling_ = 0;
  std::span<float> unread_;  // The row's bounds, less those of the blocks in `read_`.
  double head_mass_ = 0;     // These three are relative to the best candidate's weight.
  double read_ = 0;
  double estimate_ = 0;
};

}  // namespace nextok::sampling
