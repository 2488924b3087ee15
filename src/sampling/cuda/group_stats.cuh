#pragma once

// The first pass over a row, which keeps the maximum and the softmax sums of each group, and the
// reductions of those to the whole row. The grid has a block for each slice (x) of each row (y).

#include <cmath>

#include "sampling/cuda/row.cuh"

namespace nextok::sampling::cuda {

// The last field of GroupStats that is needed.
enum class Detail : std::uint8_t { max, mass, moment };

// (score - best) * scale, but no lower than where 2^x is 0. fmaxf also drops the NaN that a group
// with no candidate gives.
__device__ inline float log2_weight(float score, float best, float scale) {
  return fmaxf((score - best) * scale, -160.0F);
}

// Stores the stats of this block's slice. `scale` is log2(e) / temperature.
__device__ inline void store_group_stats(const Buffers& buffers, const RowReader& reader,
                                         Detail detail, float scale) {
  const auto visit = [&](const Scores& scores) {
    const auto& values = scores.values;
    const float highest = fmaxf(fmaxf(values[0], values[1]), fmaxf(values[2], values[3]));
    GroupStats stats = {};
    stats.max = warp_reduce(scores.broken ? kBroken : ordinal_of(highest), Max());
    if (detail != Detail::max) {
      NEXTOK_UNROLL
      for (const float value : values) {
        const float exponent = log2_weight(value, score_at(stats.max), scale);
        const float weight = exp2f(exponent);
        stats.mass += weight;
        stats.moment += weight * exponent;
      }
      stats.mass = warp_reduce(stats.mass, Add());
    }
    if (detail == Detail::moment) {
      stats.moment = warp_reduce(stats.moment, Add());
    }
    if (lane() == 0) {
      buffers.stats_of(blockIdx.y)[scores.first_id / kGroupLogits] = stats;
    }
  };
  reader.read(slice_of(buffers, blockIdx.x), [](unsigned group) { return group; }, visit);
}

// Calls visit(group, stats) for this thread's share of the row's groups: every kThreads-th.
template <class Visit>
__device__ void for_each_group(const Buffers& buffers, Visit visit) {
  const GroupStats* stats = buffers.stats_of(blockIdx.y);
  for (unsigned group = threadIdx.x; group < buffers.groups(); group += kThreads) {
    visit(group, stats[group]);
  }
}

// The ordinals of the best score in this thread's groups, and in the whole row.
struct Maxima {
  [[nodiscard]] __device__ CudaStatus status() const {
    if (row == kBroken) {
      return CudaStatus::broken_logits;
    }
    return row == ordinal_of(kNoCandidate) ? CudaStatus::no_candidate : CudaStatus::ok;
  }

  unsigned thread;
  unsigned row;
};

__device__ inline Maxima find_maxima(const Buffers& buffers) {
  unsigned mine = 0;
  for_each_group(
      buffers, [&](unsigned /*group*/, const GroupStats& stats) { mine = Max()(mine, stats.max); });
  return {.thread = mine, .row = block_reduce(mine, Max())};
}

// The sums of GroupStats for the whole row, relative to its best score.
struct Totals {
  double mass;
  double moment;
};

__device__ inline Totals find_totals(const Buffers& buffers, float best, Detail detail,
                                     float scale) {
  Totals mine = {};
  for_each_group(buffers, [&](unsigned /*group*/, const GroupStats& stats) {
    const float exponent = log2_weight(score_at(stats.max), best, scale);
    const double weight = exp2f(exponent);
    mine.mass += weight * stats.mass;
    mine.moment += weight * (stats.moment + double{exponent} * stats.mass);
  });
  return {.mass = block_reduce(mine.mass, Add()),
          .moment = detail == Detail::moment ? block_reduce(mine.moment, Add()) : 0};
}

}  // namespace nextok::sampling::cuda
