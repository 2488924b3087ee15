#include "sampling/filters/top_p.h"

#include <algorithm>
#include <cmath>

#include "sampling/draw/cdf.h"
#include "sampling/filters/mass.h"
#include "sampling/filters/tail.h"

namespace nextok::sampling {
namespace {

// The most that a candidate of the tail weighs.
double heaviest_in_tail(const Head& head, float temperature) {
  const double gap = double{head.ceiling} - double{head.best()};
  return std::exp(gap / temperature) * kWeightOfBest * (1 + kRoughSlack);
}

// The nucleus may reach past the head, by a mass of `missing` at top_p's temperature. This bounds
// the mass of that part at the draw's temperature, which must be no higher than top_p's.
std::uint64_t nucleus_beyond(const ScoreRow& row, const NucleusRequest& request, const Head& head,
                             std::uint64_t missing) {
  const double gap = double{head.ceiling} - double{head.best()};
  const double shrink = std::exp(gap / request.draw_temperature - gap / request.filter_temperature);
  const double mass = static_cast<double>(missing + row.size()) +
                      heaviest_in_tail(head, request.filter_temperature);
  return static_cast<std::uint64_t>(mass * shrink * (1 + kRoughSlack)) + 1;
}

// Returns the survivors if the bounds on the tail determine them, or else tries for the token.
Nucleus nucleus_if_certain(const ScoreRow& row, const NucleusRequest& request, const Head& head) {
  const Chain& chain = *request.chain;
  RunningSums sums = head.sums;
  const std::uint64_t in_head = sums.back();
  const MassRange nucleus = {.low = nucleus_mass(chain.top_p, head.total().low),
                             .high = nucleus_mass(chain.top_p, head.total().high)};
  const float min_p_floor = chain.min_p_floor(head.best(), request.filter_temperature);
  const std::size_t above_min_p = count_reaching(head.ranked, min_p_floor);
  const std::size_t fewest = std::min(first_above(sums, nucleus.low - 1) + 1, above_min_p);
  const std::size_t most = std::min(first_above(sums, nucleus.high - 1) + 1, above_min_p);
  const bool may_pass_head = nucleus.high > in_head && head.ceiling >= min_p_floor;
  if (fewest == most && !may_pass_head) {
    return {.survivors = head.ranked.first(most)};
  }
  if (!request.uniform ||
      (may_pass_head && request.draw_temperature > request.filter_temperature)) {
    return {};
  }

  const bool same_weights = request.draw_temperature == request.filter_temperature;
  if (!same_weights) {
    sums = running_sums(row, head.ranked, head.best(), request.draw_temperature);
  }
  MassRange total = {.low = sums[fewest - 1], .high = sums[most - 1]};
  if (same_weights && !chain.has_min_p()) {
    total.low = std::max(total.low, nucleus.low);
  }
  if (may_pass_head) {
    total.high += nucleus_beyond(row, request, head, nucleus.high - in_head);
  }
  return {.token = draw_if_certain(*request.uniform, head.ranked, sums, total)};
}

}  // namespace

Nucleus find_nucleus(ScoreRow& row, const NucleusRequest& request) {
  const double top_p = request.chain->top_p;
  const bool draws_from_nucleus = request.uniform && !request.chain->has_min_p() &&
                                  request.draw_temperature == request.filter_temperature;
  TailBounds bounds(row, request.filter_temperature);
  if (!draws_from_nucleus || !bounds.is_past_head(request.uniform->value() * top_p)) {
    while (const std::optional<Head> head = bounds.next()) {
      if (const Nucleus nucleus = nucleus_if_certain(row, request, *head); nucleus.is_settled()) {
        return nucleus;
      }
    }
  }
  if (draws_from_nucleus) {
    return {.token = draw_deep(row, bounds, *request.uniform, top_p)};
  }
  const auto find_last = [&](const MassHistogram& masses) {
    const auto [low, high] = masses.total();
    return masses.find({nucleus_mass(top_p, low) - 1, nucleus_mass(top_p, high) - 1});
  };
  return {.best = bounds.best(), .last = solve_with_histogram(row, bounds, top_p, find_last).rank};
}

// Finding and sorting all k is most of a pick's cost on a model's rows, where the last of them
// seldom weigh enough to matter.
Nucleus try_nucleus_of_top_k(const ScoreRow& row, const NucleusRequest& request) {
  // In units of the temperature. These were fastest on a model's rows, whose best score penalties
  // often lower.
  const float depth = row.is_penalised() ? 7.5F : 5.5F;
  constexpr std::size_t kMaxCount = 4096;  // The tail of a far larger k could overflow its mass.
  const std::size_t count = request.chain->top_k;
  const float temperature = request.filter_temperature;
  const float floor = row.highest_bound() - depth * temperature;
  if (count > kMaxCount || !can_approximate(temperature) || row.blocks_reaching(floor) >= count) {
    return {};
  }
  Head head = {.ranked = best_reaching(row, floor, count), .ceiling = floor};
  if (head.ranked.empty()) {
    return {};
  }
  head.sums = running_sums(row, head.ranked, head.best(), temperature);
  head.tail.high = (count - head.ranked.size()) *
                   static_cast<std::uint64_t>(heaviest_in_tail(head, temperature) + 1);
  return nucleus_if_certain(row, request, head);
}

}  // namespace nextok::sampling
