// A pick's second kernel, for the rows that their top candidates did not decide. It makes as many
// passes over a row as it needs, in one launch.
//
// A row's blocks take numbered tickets, each for one slice of one pass. A block waits only for
// earlier tickets, which are held by blocks that are already running. So there is no deadlock
// however few blocks are resident: one alone would do all the work.

#include <bit>
#include <cstdint>
#include <numbers>

#include "sampling/cuda/radix_select.cuh"

namespace nextok::sampling::cuda {
namespace {

// Returns a ticket once its pass can start, or kDone once the row has its pick.
__device__ unsigned take_ticket(Scratch& scratch) {
  unsigned ticket = 0;
  if (threadIdx.x == 0) {
    const volatile unsigned& published = scratch.pass_number;
    unsigned number = published;
    if (number != kDone) {
      ticket = atomicAdd(&scratch.tickets, 1U);
      while (number < ticket / gridDim.x) {
        __nanosleep(100);
        number = published;
      }
      __threadfence();
    }
    ticket = number == kDone ? kDone : ticket;
  }
  return block_reduce(ticket, Max());
}

// Releases the blocks that wait for this pass, after the caller has stored it.
__device__ void publish(Scratch& scratch, unsigned pass_number) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicExch(&scratch.pass_number, pass_number);
  }
}

// A cheap upper bound of the Gumbel noise -ln(-ln(u)), which is below -ln(1 - u). The margin
// covers any rounding.
__device__ double noise_bound(double uniform) {
  const auto exponent = static_cast<int>(std::bit_cast<std::uint64_t>(1 - uniform) >> 52U);
  return (1023 - exponent) * std::numbers::ln2 + 0x1p-10;
}

// Stores the slice's winner of the Gumbel draw.
__device__ void gumbel_argmax(const PickJob& job, const Pass& pass, unsigned slice) {
  const RandomStreams rng = rng_of(job);
  const float temperature = sequence_of(job).params.temperature;
  const double inverse = 1 / double{temperature};
  // With the best candidate's value to beat, few others need their logarithms.
  Perturbed winner = perturb(pass.best, pass.best, temperature, gumbel_uniform(rng, pass.best));
  for_each_survivor(job, pass, slice, [&](Rank rank) {
    const double uniform = gumbel_uniform(rng, rank);
    const double scaled = (double{score_of(rank)} - double{score_of(pass.best)}) * inverse;
    if (scaled + noise_bound(uniform) >= winner.value) {
      const Perturbed next = perturb(rank, pass.best, temperature, uniform);
      if (next.value > winner.value || (next.value == winner.value && rank > winner.rank)) {
        winner = next;
      }
    }
  });
  winner = block_argmax(winner);
  if (threadIdx.x == 0) {
    job.buffers.scratch[blockIdx.y].winners[slice] = winner;
  }
}

// Combines the slices of a pass. It finishes the pick, or publishes the next pass.
__device__ void end_pass(const PickJob& job, const Pass& pass, unsigned pass_number) {
  Scratch& scratch = job.buffers.scratch[blockIdx.y];
  if (pass.stage == Stage::gumbel) {
    const Perturbed mine = threadIdx.x < gridDim.x ? scratch.winners[threadIdx.x] : no_candidate();
    finish_pick(job, CudaStatus::ok, token_of(block_argmax(mine).rank));
    return;
  }
  if (pass.listing) {
    const Rank selected = RadixSelect(job, pass).resolve();
    if (pass.stage == Stage::cdf) {
      finish_pick(job, CudaStatus::ok, token_of(selected));
      return;
    }
    if (threadIdx.x == 0) {
      const Stage next = pass.stage == Stage::top_k ? Stage::top_p : Stage::cdf;
      scratch.pass = first_pass(next, sequence_of(job).params, pass.best, selected);
    }
  } else {
    RadixSelect(job, pass).narrow();
  }
  publish(scratch, pass_number + 1);
}

NEXTOK_KERNEL(kFullPickBlocksPerSm) full_pick(const __grid_constant__ PickJob job) {
  Scratch& scratch = job.buffers.scratch[blockIdx.y];
  for (unsigned ticket = take_ticket(scratch); ticket != kDone; ticket = take_ticket(scratch)) {
    const Pass pass = scratch.pass;
    const unsigned slice = ticket % gridDim.x;
    if (pass.stage == Stage::gumbel) {
      gumbel_argmax(job, pass, slice);
    } else if (pass.listing) {
      RadixSelect(job, pass).list(slice);
    } else {
      RadixSelect(job, pass).count(slice);
    }
    if (arrives_last(scratch.arrivals)) {
      end_pass(job, pass, ticket / gridDim.x);
    }
  }
}

}  // namespace

void load_full_pick() { load_kernel(full_pick); }

void launch_full_pick(CudaStream stream, const PickJob& job, unsigned slices) {
  launch(full_pick, stream, dim3(slices, static_cast<unsigned>(job.logits.rows)), job);
}

}  // namespace nextok::sampling::cuda
