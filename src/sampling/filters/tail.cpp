#include "sampling/filters/tail.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "sampling/filters/mass.h"

namespace nextok::sampling {
namespace {

// Each attempt computes exact weights for `head` candidates, and reads the blocks whose bound is
// within `depth` (in units of the temperature) of the best score. The other blocks are judged by
// their bounds.
struct Attempt {
  std::size_t head;
  float depth;
};
constexpr std::array<Attempt, 4> kAttempts = {
    {{16, 9}, {16, 12}, {48, 15}, {96, -kLowestExponent}}};

}  // namespace

// The tail is at least as deep as its ceiling, less 1 for each moment that was truncated. It is
// deepest if its mass is spread evenly over the row, by Jensen's inequality. That bound on its
// moment peaks at depth 1, so a heavier tail is held to that depth.
Range<double> mean_depth(const ScoreRow& row, const Head& head, float temperature) {
  const auto moment = static_cast<double>(totals_of(row, head.ranked, temperature).moment);
  const auto size = static_cast<double>(row.size());
  const auto least = static_cast<double>(head.tail.low);
  const auto most = static_cast<double>(head.tail.high);
  const double shallowest = -exponent_of(head.ceiling, head.best(), temperature);
  const double deepest = std::max(std::log(size * kWeightOfBest / (most + 1)), 1.0);
  const double low = moment + std::max(least * shallowest - size, 0.0);
  const double high = moment + most * deepest;
  return {low * (1 - kRoughSlack) / static_cast<double>(head.total().high),
          high * (1 + kRoughSlack) / static_cast<double>(head.total().low)};
}

TailBounds::TailBounds(ScoreRow& row, float temperature)
    : row_(&row),
      temperature_(temperature),
      scale_(kLog2E / temperature),
      wanted_(kAttempts.front().head),
      head_(top_k(row, wanted_)),
      best_(head_.front()),
      best_score_(score_of(best_)),
      unread_(row.workspace().unread_bounds.data(), row.bounds().size()) {
  std::ranges::copy(row.bounds(), unread_.begin());
  weigh_head();
}

std::optional<Head> TailBounds::next() {
  while (attempt_ < kAttempts.size() && can_approximate(temperature_)) {
    const Attempt attempt = kAttempts[attempt_++];
    if (attempt.head > wanted_ && head_.size() == wanted_) {
      wanted_ = attempt.head;
      head_ = top_k(*row_, wanted_);
      weigh_head();
    }
    std::optional<MassRange> tail = MassRange{};
    if (head_.size() == wanted_) {
      read_to(attempt.depth);
      tail = bound_tail();
    }
    if (tail) {
      return Head{.ranked = head_,
                  .sums = running_sums(*row_, head_, best_score_, temperature_),
                  .tail = *tail,
                  .ceiling = ceiling_};
    }
  }
  return std::nullopt;
}

bool TailBounds::is_past_head(double share) {
  // If the head falls steeply, or the first attempt reads few blocks, that attempt is cheaper than
  // a guess.
  constexpr float kSteep = 5;
  const auto at_depth = [&](float depth) { return best_score_ - depth * temperature_; };
  return can_approximate(temperature_) && head_.size() == wanted_ && ceiling_ > at_depth(kSteep) &&
         row_->blocks_reaching(at_depth(kAttempts.front().depth)) > row_->blocks() / 2 &&
         share * estimated_mass() > head_mass_;
}

// The mass below a score is at most the row's size times that score's weight. This sets that bound
// to 5 times the mass that is left after the share, since the bound is far from tight.
float TailBounds::score_past(double share) {
  // In a row this even, a token weighs less than the doubt about a tail's mass.
  const auto size = static_cast<double>(row_->size());
  if (!can_approximate(temperature_) || estimated_mass() > std::max(size / 256, 256.0)) {
    return kNoCandidate;
  }
  const double weight = 5 * (1 - share) * estimated_mass() / size;
  return score_floor(best_score_, std::min(std::log(weight), 0.0) * temperature_);
}

void TailBounds::weigh_head() {
  ceiling_ = score_of(head_.back());
  if (can_approximate(temperature_)) {
    head_mass_ = rough_mass(scores_of(*row_, head_, kBlock));
  }
}

// A bound above the best score would overflow rough_mass(), but its block is among the first read.
void TailBounds::read_to(float depth) {
  row_->for_each_run(unread_, best_score_ - depth * temperature_,
                     [&](std::size_t first, std::size_t blocks) {
                       read_ += rough_mass({row_->read(first, blocks), blocks * kBlock});
                       std::fill_n(&unread_[first], blocks, kNoCandidate);
                     });
}

// Nothing if the upper bound is too large to use.
std::optional<MassRange> TailBounds::bound_tail() const {
  const double at_most = read_ + kBlock * rough_mass(unread_);
  const double slack = kRoughSlack * at_most;
  const auto truncation = static_cast<double>(row_->size());
  const double low = ((read_ - head_mass_) / kRoughMassExcess - slack) * kWeightOfBest - truncation;
  const double high = (at_most - head_mass_ + slack) * kWeightOfBest + 1;
  if (high >= 0x1p62) {
    return std::nullopt;
  }
  return MassRange{.low = static_cast<std::uint64_t>(std::max(low, 0.0)),
                   .high = static_cast<std::uint64_t>(high)};
}

double TailBounds::rough_mass(std::span<const float> scores) const {
  double mass = 0;
  for (std::size_t first = 0; first < scores.size(); first += kChunk) {
    const std::size_t count = std::min(kChunk, scores.size() - first);
    mass += double{row_->kernels().rough_mass(&scores[first], count, best_score_, scale_)};
  }
  return mass;
}

// The head, the best score of every other block, and the lower scores of one block in 128.
double TailBounds::estimated_mass() {
  if (estimate_ > 0) {
    return estimate_;
  }
  const auto mass_below = [&](float limit, const float* scores, std::size_t count) {
    return row_->kernels()
        .split(scores, count, limit, best_score_, scale_, row_->workspace().high_scores.data())
        .low_mass;
  };
  constexpr std::size_t kStride = 128;
  const std::span<const float> bounds = row_->bounds();
  estimate_ = head_mass_;
  for (std::size_t first = 0; first < bounds.size(); first += kChunk) {
    estimate_ += mass_below(ceiling_, &bounds[first], std::min(kChunk, bounds.size() - first));
  }
  for (std::size_t block = kStride / 2; block < row_->blocks(); block += kStride) {
    const float limit = std::clamp(bounds[block], kLowestScore, ceiling_);
    estimate_ += kStride * mass_below(limit, row_->read(block), kBlock);
  }
  return estimate_;
}

}  // namespace nextok::sampling
