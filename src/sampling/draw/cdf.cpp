#include "sampling/draw/cdf.h"

#include <cmath>

#include "sampling/filters/mass.h"

namespace nextok::sampling {
namespace {

// The token must hold even if the total is wrong by the share `margin`.
std::optional<Token> draw_from_head(TailBounds& bounds, Uniform uniform, double margin) {
  if (bounds.is_past_head(uniform.value())) {
    return std::nullopt;
  }
  while (const std::optional<Head> head = bounds.next()) {
    const auto [low, high] = head->total();
    const auto doubt = static_cast<std::uint64_t>(margin * static_cast<double>(low));
    if (const auto token =
            draw_if_certain(uniform, head->ranked, head->sums, {low - doubt, high + doubt})) {
      return token;
    }
  }
  return std::nullopt;
}

std::optional<Token> draw_from(const MassHistogram& masses, Uniform uniform, double top_p) {
  const MassRange total = top_p < 1 ? masses.nucleus(top_p) : masses.total();
  const auto found = masses.find({uniform.share_of(total.low), uniform.share_of(total.high)});
  return found ? std::optional(token_of(found->rank)) : std::nullopt;
}

// Nothing if the bounds are too loose to be worth a try.
std::optional<Range<float>> bound_temperature(ScoreRow& row, const DynamicTemperature& dynamic) {
  TailBounds bounds(row, 1);
  const std::size_t count = count_candidates(row);
  Range<double> range = {1, HUGE_VAL};
  for (std::optional<Head> head; range.high > 1.02 * range.low && (head = bounds.next());) {
    const Range<double> depth = mean_depth(row, *head, 1);
    const auto at = [&](std::uint64_t mass, double mean, double slack) {
      const double entropy = std::log(static_cast<double>(mass) / kWeightOfBest) + mean;
      return dynamic.at(entropy + slack, count) * (1 + slack);
    };
    range = {at(head->total().low, depth.low, -1e-5), at(head->total().high, depth.high, 1e-5)};
  }
  if (range.high > 1.25 * range.low) {
    return std::nullopt;
  }
  return Range<float>{positive_temperature(range.low), positive_temperature(range.high)};
}

}  // namespace

Token draw_cdf(ScoreRow& row, Uniform uniform, float temperature) {
  TailBounds bounds(row, temperature);
  const std::optional<Token> token = draw_from_head(bounds, uniform, 0);
  return token ? *token : draw_deep(row, bounds, uniform, 1);
}

std::optional<Token> draw_if_certain(Uniform uniform, Ranked ranked, RunningSums sums,
                                     MassRange total) {
  const std::size_t index = first_above(sums, uniform.share_of(total.low));
  if (index < ranked.size() && sums[index] > uniform.share_of(total.high)) {
    return token_of(ranked[index]);
  }
  return std::nullopt;
}

Token draw_deep(const ScoreRow& row, TailBounds& bounds, Uniform uniform, double top_p) {
  return solve_with_histogram(
      row, bounds, uniform.value() * top_p,
      [&](const MassHistogram& masses) { return draw_from(masses, uniform, top_p); });
}

// The share of the best n tokens falls as the temperature rises, for every n. So a token that is
// drawn at two temperatures, with a margin for rounding, is drawn at all those between.
std::optional<Token> try_dynamic_draw(ScoreRow& row, Uniform uniform,
                                      const DynamicTemperature& dynamic) {
  const auto draw_at = [&](float temperature) {
    TailBounds bounds(row, temperature);
    return draw_from_head(bounds, uniform, kRoughSlack);
  };
  const std::optional<Range<float>> range = bound_temperature(row, dynamic);
  const std::optional<Token> token = range ? draw_at(range->high) : std::nullopt;
  return token && token == draw_at(range->low) ? token : std::nullopt;
}

}  // namespace nextok::sampling
