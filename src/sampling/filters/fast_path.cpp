#include "sampling/filters/fast_path.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "sampling/row/ranked.h"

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

// Covers the rounding in rough_mass(), its float sums, and the exact exp's own error: each is below
// 4e-5 of the mass.
constexpr double kSlack = 2e-4;

// Between these, the rough exponential's scale is an ordinary float, and no score overflows it in
// a way that matters.
constexpr float kMinTemperature = 1e-6F;
constexpr float kMaxTemperature = 1e6F;

struct MassRange {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
};

// Bounds the mass of a row from both sides. The bounds tighten as read_to() reads more blocks.
class RoughMass {
 public:
  RoughMass(const ScoreRow& row, float best, float temperature)
      : row_(&row),
        best_(best),
        temperature_(temperature),
        scale_(kLog2E / temperature),
        unread_(row.workspace().unread_bounds.data(), row.bounds().size()) {
    std::ranges::copy(row.bounds(), unread_.begin());
  }

  void read_to(float depth) {
    row_->for_each_run(unread_, best_ - depth * temperature_,
                       [&](std::size_t first, std::size_t blocks) {
                         read_ += of({row_->read(first, blocks), blocks * kBlock});
                         std::fill_n(&unread_[first], blocks, kNoCandidate);
                       });
  }

  // Bounds on the mass of all candidates but `head`; nothing if the upper one is too large to use.
  [[nodiscard]] std::optional<MassRange> beyond(Ranked head) const {
    const double in_head = of(scores_of(*row_, head, kBlock));
    const double at_most = read_ + kBlock * of(unread_);
    const double slack = kSlack * at_most;
    const auto truncation = static_cast<double>(row_->size());
    const double low = ((read_ - in_head) / kRoughMassExcess - slack) * kWeightOfBest - truncation;
    const double high = (at_most - in_head + slack) * kWeightOfBest + 1;
    if (high >= 0x1p62) {
      return std::nullopt;
    }
    return MassRange{.low = static_cast<std::uint64_t>(std::max(low, 0.0)),
                     .high = static_cast<std::uint64_t>(high)};
  }

 private:
  [[nodiscard]] double of(std::span<const float> scores) const {
    double mass = 0;
    for (std::size_t first = 0; first < scores.size(); first += kChunk) {
      const std::size_t count = std::min(kChunk, scores.size() - first);
      mass += double{row_->kernels().rough_mass(&scores[first], count, best_, scale_)};
    }
    return mass;
  }

  const ScoreRow* row_;
  float best_;
  float temperature_;
  float scale_;
  std::span<float> unread_;  // Every bound above the best score is in a block that is read first.
  double read_ = 0;
};

// Returns the drawn token, if every total mass in the range gives the same one.
FastPathResult draw_if_certain(const Pick& pick, Ranked head, RunningSums sums, MassRange total) {
  const Uniform uniform = pick.rng.uniform(Stream::cdf);
  const std::size_t index = first_above(sums, uniform.share_of(total.low));
  if (index < head.size() && sums[index] > uniform.share_of(total.high)) {
    return {.token = token_of(head[index])};
  }
  return {};
}

// The nucleus may reach past the head, by a mass of `missing` at top_p's temperature. This bounds
// the mass of that part at the draw's temperature, which must be no higher than top_p's.
std::uint64_t nucleus_beyond(const ScoreRow& row, const Chain& chain, Ranked head,
                             std::uint64_t missing) {
  const double gap = double{score_of(head.back())} - double{score_of(head.front())};
  const double overshoot = std::exp(gap / chain.filter_temperature) * kWeightOfBest;
  const double shrink = std::exp(gap / chain.temperature - gap / chain.filter_temperature);
  const double mass = static_cast<double>(missing + row.size()) + overshoot;
  return static_cast<std::uint64_t>(mass * shrink * (1 + kSlack)) + 1;
}

// Returns top_p's survivors if the bounds on the tail determine them, or else tries for the token.
FastPathResult nucleus_if_certain(const ScoreRow& row, const Pick& pick, Ranked head,
                                  MassRange tail, bool token_is_enough) {
  const Chain& chain = *pick.chain;
  const float best = score_of(head.front());
  RunningSums sums = running_sums(row, head, best, chain.filter_temperature);
  const std::uint64_t in_head = sums.back();
  const MassRange nucleus = {.low = nucleus_mass(chain.top_p, in_head + tail.low),
                             .high = nucleus_mass(chain.top_p, in_head + tail.high)};
  const std::size_t above_min_p =
      count_reaching(head, chain.min_p_floor(best, chain.filter_temperature));
  const std::size_t fewest = std::min(first_above(sums, nucleus.low - 1) + 1, above_min_p);
  const std::size_t most = std::min(first_above(sums, nucleus.high - 1) + 1, above_min_p);
  const bool may_pass_head = nucleus.high > in_head && above_min_p == head.size();
  if (fewest == most && !may_pass_head) {
    return {.survivors = head.first(most)};
  }
  if (!token_is_enough || (may_pass_head && chain.temperature > chain.filter_temperature)) {
    return {};
  }

  const bool same_weights = chain.temperature == chain.filter_temperature;
  if (!same_weights) {
    sums = running_sums(row, head, best, chain.temperature);
  }
  MassRange total = {.low = sums[fewest - 1], .high = sums[most - 1]};
  if (same_weights && !chain.has_min_p()) {
    total.low = std::max(total.low, nucleus.low);
  }
  if (may_pass_head) {
    total.high += nucleus_beyond(row, chain, head, nucleus.high - in_head);
  }
  return draw_if_certain(pick, head, sums, total);
}

}  // namespace

FastPathResult try_fast_path(ScoreRow& row, const Pick& pick, bool token_is_enough) {
  const Chain& chain = *pick.chain;
  const float temperature = chain.has_top_p() ? chain.filter_temperature : chain.temperature;
  const bool applies = chain.has_top_p() || (token_is_enough && !chain.has_min_p());
  if (!applies || temperature < kMinTemperature || temperature > kMaxTemperature) {
    return {};
  }

  std::size_t wanted = kAttempts.front().head;
  Ranked head = top_k(row, wanted);
  const float best = score_of(head.front());
  RoughMass mass(row, best, temperature);
  for (const Attempt& attempt : kAttempts) {
    if (attempt.head > wanted && head.size() == wanted) {
      wanted = attempt.head;
      head = top_k(row, wanted);
    }
    std::optional<MassRange> tail = MassRange{};
    if (head.size() == wanted) {
      mass.read_to(attempt.depth);
      tail = mass.beyond(head);
    }
    if (!tail) {
      continue;
    }
    FastPathResult result;
    if (chain.has_top_p()) {
      result = nucleus_if_certain(row, pick, head, *tail, token_is_enough);
    } else {
      const RunningSums sums = running_sums(row, head, best, temperature);
      result =
          draw_if_certain(pick, head, sums, {sums.back() + tail->low, sums.back() + tail->high});
    }
    if (result.token || !result.survivors.empty()) {
      return result;
    }
  }
  return {};
}

}  // namespace nextok::sampling
