#include "sampling/filters/typical.h"

#include <algorithm>

#include "sampling/filters/mass.h"
#include "sampling/filters/tail.h"
#include "sampling/row/ranked.h"

namespace nextok::sampling {
namespace {

struct Band {
  std::size_t first = 0;
  std::size_t end = 0;

  bool operator==(const Band&) const = default;
};

// Grows a band of the list outwards from the depth `centre`, until it weighs more than `mass`.
Band grow_band(Ranked list, RunningSums sums, float best, float temperature, double centre,
               std::uint64_t mass) {
  const auto before = [&](std::size_t index) { return index == 0 ? 0 : sums[index - 1]; };
  const auto depth = [&](Rank rank) {
    return -double{exponent_of(score_of(rank), best, temperature)};
  };
  const auto middle = static_cast<std::size_t>(
      std::ranges::partition_point(list, [&](Rank rank) { return depth(rank) < centre; }) -
      list.begin());
  Band band = {.first = middle, .end = middle};
  while (before(band.end) - before(band.first) <= mass) {
    if (band.end == list.size() || (band.first > 0 && centre - depth(list[band.first - 1]) <=
                                                          depth(list[band.end]) - centre)) {
      --band.first;
    } else {
      ++band.end;
    }
  }
  return band;
}

}  // namespace

Ranked typical_survivors(const ScoreRow& row, Ranked candidates, double typical_p,
                         float temperature) {
  const Totals totals = totals_of(row, candidates, temperature);
  const float best = score_of(candidates.front());
  const Band band =
      grow_band(candidates, running_sums(row, candidates, best, temperature), best, temperature,
                totals.mean_depth(), typical_mass(typical_p, totals.mass));
  return candidates.subspan(band.first, band.end - band.first);
}

// Both ends of the band move down as its centre does, and outwards as its mass grows. So the band
// is certain if it is the same at the four corners of those two ranges.
Ranked try_typical_survivors(ScoreRow& row, double typical_p, float temperature) {
  TailBounds bounds(row, temperature);
  while (const std::optional<Head> head = bounds.next()) {
    const MassRange mass = {typical_mass(typical_p, head->total().low),
                            typical_mass(typical_p, head->total().high)};
    if (mass.high >= head->sums.back()) {
      continue;
    }
    const Range<double> centre = mean_depth(row, *head, temperature);
    const auto band_at = [&](double depth, std::uint64_t least) {
      return grow_band(head->ranked, head->sums, head->best(), temperature, depth, least);
    };
    const Band band = band_at(centre.high, mass.high);
    if (band.end < head->ranked.size() && band == band_at(centre.low, mass.low) &&
        band == band_at(centre.low, mass.high) && band == band_at(centre.high, mass.low)) {
      return head->ranked.subspan(band.first, band.end - band.first);
    }
  }
  return {};
}

// A histogram shows to within a bin how wide the band is, so only the bins at its edges are sorted.
void keep_typical(ScoreRow& row, double typical_p, float temperature) {
  const float best = score_of(top_k(row, 1).front());
  const Totals totals = totals_of(row, best, temperature);
  const std::uint64_t mass = typical_mass(typical_p, totals.mass);
  const MassHistogram masses(row, best, temperature);

  const auto centre = static_cast<std::size_t>(totals.mean_depth() * -kBinsPerExponent);
  const auto within = [&](std::size_t radius) {
    return Band{.first = centre - std::min(centre, radius),
                .end = std::min(centre + radius + 1, kBins)};
  };
  const auto mass_of = [&](Band bins) {
    return masses.mass_before(bins.end) - masses.mass_before(bins.first);
  };
  std::size_t radius = 0;
  while (mass_of(within(radius)) <= mass) {
    ++radius;
  }
  // The centre lies anywhere in its bin, which leaves a bin in doubt each way. One more is margin.
  const Band outer = within(radius + 2);
  const Band inner = radius >= 3 ? within(radius - 3) : Band{.first = centre, .end = centre};

  Rank* const ranks = row.workspace().ranks.get();
  Rank* end = ranks;
  for (const Band bins : {Band{outer.first, inner.first}, Band{inner.end, outer.end}}) {
    if (bins.first != bins.end) {
      end = gather_between(row, masses.lowest_score_in(bins.end - 1),
                           masses.highest_score_from(bins.first), end);
    }
  }
  const Ranked edges = sort_ranks(row, static_cast<std::size_t>(end - ranks));
  const Band band = grow_band(edges, running_sums(row, edges, best, temperature), best, temperature,
                              totals.mean_depth(), mass - mass_of(inner));

  row.drop_below(band.end < edges.size() ? edges[band.end] + 1
                                         : last_rank_of(masses.lowest_score_in(outer.end - 1)));
  if (band.first > 0) {
    row.drop_top(edges[band.first - 1]);
  } else if (outer.first > 0) {
    row.drop_top(last_rank_of(masses.lowest_score_in(outer.first - 1)));
  }
}

}  // namespace nextok::sampling
