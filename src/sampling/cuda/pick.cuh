#pragma once

// What the two kernels of a pick share. Each block works on the row of blockIdx.y.

#include <cstddef>
#include <cstdint>

#include "sampling/cuda/history.cuh"
#include "sampling/cuda/kernels.h"
#include "sampling/draw/philox.h"

namespace nextok::sampling::cuda {

__device__ inline const Sequence& sequence_of(const PickJob& job) {
  return job.buffers.sequences[job.request.first_sequence + blockIdx.y];
}

__device__ inline RandomStreams rng_of(const PickJob& job) {
  const Sequence& sequence = sequence_of(job);
  const std::uint32_t* positions = job.request.positions;
  return {.seed = sequence.params.seed,
          .position = positions != nullptr ? positions[blockIdx.y] : sequence.size,
          .choice = sequence.params.choice};
}

__device__ inline Mass mass_of(Rank rank, Rank best, float temperature) {
  return weight_of(exponent_of(score_of(rank), score_of(best), temperature));
}

// The cdf draw picks the first candidate whose running sum reaches this.
__device__ inline Mass draw_target(const RandomStreams& rng, Mass total) {
  return rng.uniform(Stream::cdf).share_of(total) + 1;
}

__device__ inline double gumbel_uniform(const RandomStreams& rng, Rank rank) {
  return rng.uniform(Stream::gumbel, static_cast<std::uint32_t>(token_of(rank))).value();
}

__device__ inline Perturbed perturb(Rank rank, Rank best, float temperature, double uniform) {
  return {.value = gumbel_value(score_of(rank), score_of(best), temperature, uniform),
          .rank = rank};
}

// Loses to every candidate.
__device__ inline Perturbed no_candidate() { return {.value = -double{kInfinity}, .rank = 0}; }

// The block's largest value and, of equals, the better rank.
__device__ inline Perturbed block_argmax(const Perturbed& mine) {
  const double value = block_reduce(mine.value, Max());
  return {.value = value, .rank = block_reduce(mine.value == value ? mine.rank : 0, Max())};
}

// A radix key is a digit for the score's distance below the best, and then a rank's bits.
inline constexpr unsigned kRankBits = 32 + kIdBits;
inline constexpr unsigned kKeyBits = kDigitBits + kRankBits;

// The first pass of `stage` or, if that is off, of the next stage that is on.
__device__ inline Pass first_pass(Stage stage, const Params& params, Rank best, Rank floor) {
  if (stage == Stage::top_k && params.top_k == 0) {
    stage = Stage::top_p;
  }
  if (stage == Stage::top_p && params.top_p == 1) {
    stage = Stage::cdf;
  }
  if (stage == Stage::cdf) {
    floor = Max()(floor, last_rank_of(score_floor(score_of(best), params.min_p_offset)));
    stage = params.gumbel ? Stage::gumbel : Stage::cdf;
  }
  return {.best = best,
          .floor = floor,
          .prefix = 0,
          .target = 0,
          .open_bits = kKeyBits,
          .stage = stage,
          .listing = false};
}

// Writes the result and extends the history. One block calls it, when no other is reading the row.
__device__ inline void finish_pick(const PickJob& job, CudaStatus status, Token token) {
  const std::size_t index = job.request.first_sequence + blockIdx.y;
  const bool advances = status == CudaStatus::ok && job.request.advance;
  const unsigned size = sequence_of(job).size;
  if (threadIdx.x == 0) {
    job.request.tokens[blockIdx.y] = token;
    job.request.statuses[blockIdx.y] = status;
    atomicExch(&job.buffers.scratch[blockIdx.y].pass_number, kDone);
    if (advances) {
      job.buffers.tokens_of(index)[size] = token;
    }
  }
  if (advances) {
    resize_history(job.buffers, index, size, size + 1);
  }
}

}  // namespace nextok::sampling::cuda
