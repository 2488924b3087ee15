#include "sampling/row/ranked.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace nextok::sampling {
namespace {

// Up to here, comparing every pair on vectors beats the radix sort's fixed cost.
constexpr std::size_t kFew = 112;

constexpr unsigned kDigits = 4;

// A byte of the score, flipped so that the best comes first.
std::size_t digit_of(Rank rank, unsigned digit) {
  return (~static_cast<std::uint64_t>(rank) >> (kIdBits + 8 * digit)) & 0xFFU;
}

// Stable, so the ids need no pass.
void radix_sort(Workspace& space, std::size_t count) {
  std::array<std::array<std::uint32_t, 256>, kDigits> places = {};
  for (const Rank rank : Ranked(space.ranks.get(), count)) {
    for (unsigned digit = 0; digit < kDigits; ++digit) {
      ++places[digit][digit_of(rank, digit)];
    }
  }
  for (unsigned digit = 0; digit < kDigits; ++digit) {
    auto& place = places[digit];
    if (place[digit_of(space.ranks[0], digit)] == count) {
      continue;
    }
    std::exclusive_scan(place.begin(), place.end(), place.begin(), 0U);
    Rank* sorted = space.spare_ranks.get();
    for (const Rank rank : Ranked(space.ranks.get(), count)) {
      sorted[place[digit_of(rank, digit)]++] = rank;
    }
    std::swap(space.ranks, space.spare_ranks);
  }
}

}  // namespace

Ranked sort_ranks(const ScoreRow& row, std::size_t count) {
  Workspace& space = row.space();
  if (count > kFew) {
    radix_sort(space, count);
  } else if (count > 1) {
    std::fill_n(&space.ranks[count], kWidest, 0);
    row.kernels().sort_few(space.ranks.get(), count, space.spare_ranks.get());
    std::swap(space.ranks, space.spare_ranks);
  }
  return {space.ranks.get(), count};
}

std::span<const float> scores_of(const ScoreRow& row, Ranked ranked, std::size_t unit) {
  const std::span scores(row.space().scores.data(), (ranked.size() + unit - 1) / unit * unit);
  std::fill(std::ranges::transform(ranked, scores.begin(), score_of).out, scores.end(),
            kNoCandidate);
  return scores;
}

RunningSums running_sums(const ScoreRow& row, Ranked ranked, float best, float temperature) {
  Workspace& space = row.space();
  std::uint64_t sum = 0;
  for (std::size_t first = 0; first < ranked.size(); first += kChunk) {
    const Ranked chunk = ranked.subspan(first, std::min(kChunk, ranked.size() - first));
    const auto scores = scores_of(row, chunk, kWeighed);
    row.kernels().running_sums(scores.data(), scores.size(), best, temperature, sum,
                               &space.sums[first]);
    sum = space.sums[first + chunk.size() - 1];
  }
  return {space.sums.get(), ranked.size()};
}

std::size_t first_above(RunningSums sums, std::uint64_t mass) {
  return static_cast<std::size_t>(std::ranges::upper_bound(sums, mass) - sums.begin());
}

std::size_t count_reaching(Ranked ranked, float floor) {
  const auto end = std::ranges::upper_bound(ranked, last_rank_of(floor), std::greater());
  return static_cast<std::size_t>(end - ranked.begin());
}

}  // namespace nextok::sampling
