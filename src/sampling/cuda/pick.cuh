#pragma once

// What the two kernels of a pick share, for the row of blockIdx.y.

#include <cstddef>
#include <cstdint>

#include "sampling/cuda/history.cuh"
#include "sampling/cuda/kernels.h"
#include "sampling/draw/philox.h"

namespace nextok::sampling::cuda {

__device__ inline const Sequence& sequence_of(const PickJob& job) {
  return job.store.sequences[job.request.first_sequence + blockIdx.y];
}

__device__ inline RandomStreams rng_of(const PickJob& job) {
  const Sequence& sequence = sequence_of(job);
  const std::uint32_t* positions = job.request.positions;
  return {.seed = sequence.rules.seed,
          .position = positions != nullptr ? positions[blockIdx.y] : sequence.size,
          .choice = sequence.rules.choice};
}

__device__ inline Mass mass_of(Rank rank, Rank best, float temperature) {
  return weight_of(exponent_of(score_of(rank), score_of(best), temperature));
}

// The running sum that the cdf draw's pick is the first to reach.
__device__ inline Mass draw_target(const RandomStreams& rng, Mass total) {
  return rng.uniform(Stream::cdf).share_of(total) + 1;
}

__device__ inline double gumbel_uniform(const RandomStreams& rng, Rank rank) {
  return rng.uniform(Stream::gumbel, static_cast<std::uint32_t>(token_of(rank))).value();
}

__device__ inline Contender contender_of(Rank rank, Rank best, float temperature, double uniform) {
  return {.value = gumbel_value(score_of(rank), score_of(best), temperature, uniform),
          .rank = rank};
}

__device__ inline Contender no_contender() { return {.value = -double{kInfinity}, .rank = 0}; }

// The block's largest value and, of equals, the better rank.
__device__ inline Contender block_winner(const Contender& mine) {
  const double value = block_reduce(mine.value, Max());
  return {.value = value, .rank = block_reduce(mine.value == value ? mine.rank : 0, Max())};
}

// A key is a digit for the depth below the best, and then a rank's bits.
inline constexpr unsigned kRankBits = 32 + kIdBits;
inline constexpr unsigned kKeyBits = kDigitBits + kRankBits;

// The first pass for `goal`, or for the first step after it that the rules call for.
__device__ inline Plan plan_from(Goal goal, const Rules& rules, Rank best, Rank floor) {
  if (goal == Goal::top_k && rules.top_k == 0) {
    goal = Goal::top_p;
  }
  if (goal == Goal::top_p && rules.top_p == 1) {
    goal = Goal::cdf;
  }
  if (goal == Goal::cdf) {
    floor = Max()(floor, last_rank_of(score_floor(score_of(best), rules.min_p_offset)));
    goal = rules.gumbel ? Goal::gumbel : Goal::cdf;
  }
  return {.best = best,
          .floor = floor,
          .prefix = 0,
          .target = 0,
          .open_bits = kKeyBits,
          .goal = goal,
          .listing = false};
}

// Ends the row's pick. One block calls it, when no other is reading the row.
__device__ inline void deliver(const PickJob& job, CudaStatus status, Token token) {
  const std::size_t index = job.request.first_sequence + blockIdx.y;
  const bool advances = status == CudaStatus::ok && job.request.advance;
  const unsigned size = sequence_of(job).size;
  if (threadIdx.x == 0) {
    job.request.tokens[blockIdx.y] = token;
    job.request.statuses[blockIdx.y] = status;
    atomicExch(&job.store.progress[blockIdx.y].pass, kDone);
    if (advances) {
      job.store.tokens_of(index)[size] = token;
    }
  }
  if (advances) {
    resize_history(job.store, index, size, size + 1);
  }
}

}  // namespace nextok::sampling::cuda
