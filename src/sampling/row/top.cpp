#include "sampling/row/top.h"

#include <algorithm>

namespace nextok::sampling {
namespace {

// A score that at least `wanted` bounds reach, and usually not many more.
float threshold_for(const ScoreRow& row, std::size_t wanted) {
  float high = std::max(row.highest_bound(), kLowestScore);
  if (wanted == 1) {
    return high;
  }
  if (wanted > row.blocks()) {
    return kLowestScore;
  }
  constexpr float kDeepest = 1024;
  float step = 8;
  float low = saturate(high - step);
  std::size_t reached = row.blocks_reaching(low);
  while (reached < wanted) {
    if (step >= kDeepest) {
      return kLowestScore;
    }
    high = low;
    step *= 2;
    low = saturate(high - step);
    reached = row.blocks_reaching(low);
  }
  constexpr int kMostHalvings = 10;
  for (int i = 0; i < kMostHalvings && reached > wanted + wanted / 8 + 2; ++i) {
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

// The best `count` of the candidates that reach the threshold. When ties or a poor threshold let
// in many more, the list is cut back and the threshold rises, so any row takes linear time.
Ranked best_reaching(const ScoreRow& row, float threshold, std::size_t count) {
  const std::size_t crowded = 4 * count + kBlock;
  const auto bounds = row.bounds();
  std::size_t size = 0;
  row.for_each_block(threshold, [&](std::size_t block) {
    if (bounds[block] < threshold) {
      return;
    }
    Rank* ranks = row.space().ranks.get();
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

}  // namespace

Ranked top(ScoreRow& row, std::size_t count) {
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
  Rank* const ranks = row.space().ranks.get();
  return sort_ranks(row, static_cast<std::size_t>(gather_between(row, low, high, ranks) - ranks));
}

Rank* gather_between(const ScoreRow& row, float low, float high, Rank* end) {
  row.for_each_run(row.bounds(), low, [&](std::size_t first, std::size_t blocks) {
    end = row.gather(first, blocks, low, high, end);
  });
  return end;
}

}  // namespace nextok::sampling
