#include "sampling/filters/shortcut.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "sampling/row/top.h"

namespace nextok::sampling {
namespace {

// Each try weighs `head` candidates exactly, and reads the blocks whose bound is within `depth`
// (in units of the temperature) of the best score. The other blocks are judged by their bounds.
struct Try {
  std::size_t head;
  float depth;
};
constexpr std::array<Try, 4> kTries = {{{16, 9}, {16, 12}, {48, 15}, {96, -kLowestExponent}}};

// Covers the rounding in rough_mass(), its float sums, and the exact exp's own error: each is below
// 4e-5 of the mass.
constexpr double kSlack = 2e-4;

// Between these, the rough exponential's scale is an ordinary float, and no score overflows it in
// a way that matters.
constexpr float kColdest = 1e-6F;
constexpr float kHottest = 1e6F;

struct MassRange {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
};

// Encloses the summed weights of a row, more tightly as it is told to read more blocks.
class RoughMass {
 public:
  RoughMass(const ScoreRow& row, float best, float temperature)
      : row_(&row),
        best_(best),
        temperature_(temperature),
        scale_(kLog2E / temperature),
        unread_(row.space().unread_bounds.data(), row.bounds().size()) {
    std::ranges::copy(row.bounds(), unread_.begin());
  }

  void read_to(float depth) {
    row_->for_each_run(unread_, best_ - depth * temperature_,
                       [&](std::size_t first, std::size_t blocks) {
                         read_ += of({row_->read(first, blocks), blocks * kBlock});
                         std::fill_n(&unread_[first], blocks, kNoCandidate);
                       });
  }

  // The weight of all candidates but `head`; nothing if the bound is too large to be of use.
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

// The token, if a draw from any total in the range gives the same one.
Settled settle_draw(const Pick& pick, Ranked head, RunningSums sums, MassRange total) {
  const Uniform uniform = pick.dice.roll(Stream::cdf);
  const std::size_t index = first_above(sums, uniform.share_of(total.low));
  if (index < head.size() && sums[index] > uniform.share_of(total.high)) {
    return {.token = token_of(head[index])};
  }
  return {};
}

// An upper bound on what the nucleus weighs beyond the head in the draw, given that it lacks
// `missing` at top_p's temperature. The draw's temperature must be no higher than that one.
std::uint64_t nucleus_beyond(const ScoreRow& row, const Chain& chain, Ranked head,
                             std::uint64_t missing) {
  const double gap = double{score_of(head.back())} - double{score_of(head.front())};
  const double overshoot = std::exp(gap / chain.filter_temperature) * kWeightOfBest;
  const double shrink = std::exp(gap / chain.temperature - gap / chain.filter_temperature);
  const double mass = static_cast<double>(missing + row.size()) + overshoot;
  return static_cast<std::uint64_t>(mass * shrink * (1 + kSlack)) + 1;
}

Settled settle_nucleus(const ScoreRow& row, const Pick& pick, Ranked head, MassRange tail,
                       bool token_is_enough) {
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
  return settle_draw(pick, head, sums, total);
}

}  // namespace

Settled settle_by_bounds(ScoreRow& row, const Pick& pick, bool token_is_enough) {
  const Chain& chain = *pick.chain;
  const float temperature = chain.has_top_p() ? chain.filter_temperature : chain.temperature;
  const bool applies = chain.has_top_p() || (token_is_enough && !chain.has_min_p());
  if (!applies || temperature < kColdest || temperature > kHottest) {
    return {};
  }

  std::size_t wanted = kTries.front().head;
  Ranked head = top(row, wanted);
  const float best = score_of(head.front());
  RoughMass mass(row, best, temperature);
  for (const Try& attempt : kTries) {
    if (attempt.head > wanted && head.size() == wanted) {
      wanted = attempt.head;
      head = top(row, wanted);
    }
    std::optional<MassRange> tail = MassRange{};
    if (head.size() == wanted) {
      mass.read_to(attempt.depth);
      tail = mass.beyond(head);
    }
    if (!tail) {
      continue;
    }
    Settled settled;
    if (chain.has_top_p()) {
      settled = settle_nucleus(row, pick, head, *tail, token_is_enough);
    } else {
      const RunningSums sums = running_sums(row, head, best, temperature);
      settled = settle_draw(pick, head, sums, {sums.back() + tail->low, sums.back() + tail->high});
    }
    if (settled.token || !settled.survivors.empty()) {
      return settled;
    }
  }
  return {};
}

}  // namespace nextok::sampling
