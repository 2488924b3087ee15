#include "sampling/row/ranked.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace nextok::sampling {
namespace {

// Up to here, comparing every pair on vectors beats the radix sort's fixed cost.
constexpr std::size_t kMaxSortFew = 112;

constexpr unsigned kDigits = 4;

// A byte of the score, flipped so that the best comes first.
std::size_t digit_of(Rank rank, unsigned digit) {
  return (~static_cast<std::uint64_t>(rank) >> (kIdBits + 8 * digit)) & 0xFFU;
}

// Stable, so the ids need no pass.
void radix_sort(Workspace& workspace, std::size_t count) {
  std::array<std::array<std::uint32_t, 256>, kDigits> places = {};
  for (const Rank rank : Ranked(workspace.ranks.get(), count)) {
    for (unsigned digit = 0; digit < kDigits; ++digit) {
      ++places[digit][digit_of(rank, digit)];
    }
  }
  for (unsigned digit = 0; digit < kDigits; ++digit) {
    auto& place = places[digit];
    if (place[digit_of(workspace.ranks[0], digit)] == count) {
      continue;
    }
    std::exclusive_scan(place.begin(), place.end(), place.begin(), 0U);
    Rank* sorted = workspace.spare_ranks.get();
    for (const Rank rank : Ranked(workspace.ranks.get(), count)) {
      sorted[place[digit_of(rank, digit)]++] = rank;
    }
    std::swap(workspace.ranks, workspace.spare_ranks);
  }
}

// Finds a score that at least `wanted` block bounds reach, and usually not many more.
float threshold_for(const ScoreRow& row, std::size_t wanted) {
  float high = std::max(row.highest_bound(), kLowestScore);
  if (wanted == 1) {
    return high;
  }
  if (wanted > row.blocks()) {
    return kLowestScore;
  }
  constexpr float kMaxStep = 1024;
  float step = 8;
  float low = saturate(high - step);
  std::size_t reached = row.blocks_reaching(low);
  while (reached < wanted) {
    if (step >= kMaxStep) {
      return kLowestScore;
    }
    high = low;
    step *= 2;
    low = saturate(high - step);
    reached = row.blocks_reaching(low);
  }
  constexpr int kMaxHalvings = 10;
  for (int i = 0; i < kMaxHalvings && reached > wanted + wanted / 8 + 2; ++i) {
    const float middle = low + (high - low) / 2;
    if (const std::size_t count = row.blocks_reaching(middle); count >= wanted) {
      low = middle;
      reached = count;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

Ranked sort_ranks(const ScoreRow& row, std::size_t count) {
  Workspace& workspace = row.workspace();
  if (count > kMaxSortFew) {
    radix_sort(workspace, count);
  } else if (count > 1) {
    std::fill_n(&workspace.ranks[count], kMaxLanes, 0);
    row.kernels().sort_few(workspace.ranks.get(), count, workspace.spare_ranks.get());
    std::swap(workspace.ranks, workspace.spare_ranks);
  }
  return {workspace.ranks.get(), count};
}

std::span<const float> scores_of(const ScoreRow& row, Ranked ranked, std::size_t unit) {
  const std::span scores(row.workspace().scores.data(), (ranked.size() + unit - 1) / unit * unit);
  std::fill(std::ranges::transform(ranked, scores.begin(), score_of).out, scores.end(),
            kNoCandidate);
  return scores;
}

RunningSums running_sums(const ScoreRow& row, Ranked ranked, float best, float temperature) {
  Workspace& workspace = row.workspace();
  std::uint64_t sum = 0;
  for (std::size_t first = 0; first < ranked.size(); first += kChunk) {
    const Ranked chunk = ranked.subspan(first, std::min(kChunk, ranked.size() - first));
    const auto scores = scores_of(row, chunk, kWeightBatch);
    row.kernels().running_sums(scores.data(), scores.size(), best, temperature, sum,
                               &workspace.sums[first]);
    sum = workspace.sums[first + chunk.size() - 1];
  }
  return {workspace.sums.get(), ranked.size()};
}

std::size_t first_above(RunningSums sums, std::uint64_t mass) {
  return static_cast<std::size_t>(std::ranges::upper_bound(sums, mass) - sums.begin());
}

std::size_t count_reaching(Ranked ranked, float floor) {
  const auto end = std::ranges::upper_bound(ranked, last_rank_of(floor), std::greater());
  return static_cast<std::size_t>(end - ranked.begin());
}

// When ties or a poor threshold let in many more, the list is cut back and the threshold rises, so
// any row takes linear time.
Ranked best_reaching(const ScoreRow& row, float threshold, std::size_t count) {
  const std::size_t crowded = 4 * count + kBlock;
  const auto bounds = row.bounds();
  std::size_t size = 0;
  row.for_each_block(threshold, [&](std::size_t block) {
    if (bounds[block] < threshold) {
      return;
    }
    Rank* ranks = row.workspace().ranks.get();
    size =
        static_cast<std::size_t>(row.gather(block, 1, threshold, kInfinity, ranks + size) - ranks);
    if (size >= crowded) {
      // Ids only grow from here, so a tie with the last one kept would lose.
      threshold = next_above(score_of(sort_ranks(row, size)[count - 1]));
      size = count;
    }
  });
  return sort_ranks(row, size).first(std::min(size, count));
}

Ranked top_k(ScoreRow& row, std::size_t count) {
  count = std::min(count, row.size());
  // A bound can overstate its block, when a mask or a penalty took the block's best token.
  // Penalties nearly always take some, and reading a few more blocks is cheaper than a second try.
  const std::size_t first_try =
      count + (row.is_penalised() ? count / 4 + 4 : 0) + (row.is_masked() ? count / 16 : 0);
  for (std::size_t wanted = first_try;; wanted = 2 * wanted + 8) {
    const float threshold = threshold_for(row, wanted);
    const Ranked best = best_reaching(row, threshold, count);
    if (best.size() == count || (threshold == kLowestScore && !best.empty())) {
      return best;
    }
    if (threshold == kLowestScore) {
      throw_no_candidate();
    }
    if (wanted > first_try && best.size() <= count / 4) {
      row.drop_masked_blocks();
      wanted *= 4;
    }
  }
}

Ranked between(const ScoreRow& row, float low, float high) {
  Rank* const ranks = row.workspace().ranks.get();
  return sort_ranks(row, static_cast<std::size_t>(gather_between(row, low, high, ranks) - ranks));
}

Rank* gather_between(const ScoreRow& row, float low, float high, Rank* end) {
  row.for_each_run(row.bounds(), low, [&](std::size_t first, std::size_t blocks) {
    end = row.gather(first, blocks, low, high, end);
  });
  return end;
}

}  // namespace nextok::sampling
