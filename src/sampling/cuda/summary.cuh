#pragma once

// The one pass over a row that all its blocks share, and what the last of them makes of it.

#include <cmath>

#include "sampling/cuda/row.cuh"

namespace nextok::sampling::cuda {

enum class Detail : std::uint8_t { best, mass, moment };

// (score - best) * scale, held where 2^x is 0. fmaxf also drops the NaN of an empty group.
__device__ inline float depth_of(float score, float best, float scale) {
  return fmaxf((score - best) * scale, -160.0F);
}

// Summarises the groups of this block's slice. `scale` is log2(e) / temperature.
__device__ inline void summarize(const Store& store, const Row& row, Detail detail, float scale) {
  Summary* summaries = store.summaries_of(blockIdx.y);
  const auto visit = [&](const Scores& scores) {
    const auto& values = scores.values;
    const float highest = fmaxf(fmaxf(values[0], values[1]), fmaxf(values[2], values[3]));
    Summary summary = {};
    summary.best = warp_reduce(scores.broken ? kBroken : ordinal_of(highest), Max());
    if (detail != Detail::best) {
      NEXTOK_UNROLL
      for (const float value : values) {
        const float depth = depth_of(value, score_at(summary.best), scale);
        const float weight = exp2f(depth);
        summary.mass += weight;
        summary.moment += weight * depth;
      }
      summary.mass = warp_reduce(summary.mass, Add());
    }
    if (detail == Detail::moment) {
      summary.moment = warp_reduce(summary.moment, Add());
    }
    if (lane() == 0) {
      summaries[scores.first_id / kGroup] = summary;
    }
  };
  row.read(slice_of(store, blockIdx.x), [](unsigned group) { return group; }, visit);
}

// Ordinals of the best scores in a summarised row.
struct Leaders {
  unsigned mine;  // Among this thread's groups: every kThreads-th.
  unsigned best;

  [[nodiscard]] __device__ CudaStatus status() const {
    if (best == kBroken) {
      return CudaStatus::broken_logits;
    }
    return best == ordinal_of(kNoCandidate) ? CudaStatus::no_candidate : CudaStatus::ok;
  }
};

__device__ inline Leaders find_leaders(const Store& store) {
  const Summary* summaries = store.summaries_of(blockIdx.y);
  unsigned mine = 0;
  for (unsigned group = threadIdx.x; group < store.groups(); group += kThreads) {
    mine = Max()(mine, summaries[group].best);
  }
  return {.mine = mine, .best = block_reduce(mine, Max())};
}

struct Totals {
  double mass;
  double moment;
};

// The sums of a Summary, for the whole row.
__device__ inline Totals find_totals(const Store& store, float best, Detail detail, float scale) {
  const Summary* summaries = store.summaries_of(blockIdx.y);
  Totals mine = {};
  for (unsigned group = threadIdx.x; group < store.groups(); group += kThreads) {
    const Summary summary = summaries[group];
    const float depth = depth_of(score_at(summary.best), best, scale);
    const double weight = exp2f(depth);
    mine.mass += weight * summary.mass;
    mine.moment += weight * (summary.moment + double{depth} * summary.mass);
  }
  return {.mass = block_reduce(mine.mass, Add()),
          .moment = detail == Detail::moment ? block_reduce(mine.moment, Add()) : 0};
}

}  // namespace nextok::sampling::cuda
