// A pick's second kernel, for the rows that their heads left unsettled. It makes as many passes as
// a row needs, in one launch.
//
// Blocks take numbered tickets, each for one slice of one pass. A block waits only for earlier
// tickets, and those are held by blocks that are already running. So any number may be resident:
// one alone would do all the work.

#include <bit>
#include <cstdint>
#include <numbers>

#include "sampling/cuda/selection.cuh"

namespace nextok::sampling::cuda {
namespace {

// Returns a ticket once its pass has a plan, or kDone.
__device__ unsigned take_ticket(Progress& progress) {
  unsigned ticket = 0;
  if (threadIdx.x == 0) {
    const volatile unsigned& published = progress.pass;
    unsigned pass = published;
    if (pass != kDone) {
      ticket = atomicAdd(&progress.tickets, 1U);
      while (pass < ticket / gridDim.x) {
        __nanosleep(100);
        pass = published;
      }
      __threadfence();
    }
    ticket = pass == kDone ? kDone : ticket;
  }
  return block_reduce(ticket, Max());
}

// Lets the holders of the next pass's tickets go, after the block has stored its plan.
__device__ void publish(Progress& progress, unsigned pass) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicExch(&progress.pass, pass);
  }
}

// Exceeds the noise -ln(-ln(u)), which is below -ln(1 - u), by more than any rounding.
__device__ double noise_ceiling(double uniform) {
  const auto exponent = static_cast<int>(std::bit_cast<std::uint64_t>(1 - uniform) >> 52U);
  return (1023 - exponent) * std::numbers::ln2 + 0x1p-10;
}

__device__ void race_slice(const PickJob& job, const Plan& plan, unsigned slice) {
  const RandomStreams rng = rng_of(job);
  const float temperature = sequence_of(job).rules.temperature;
  const double coldness = 1 / double{temperature};
  // With the best candidate's value to beat, few others need their logarithms.
  Contender lead = contender_of(plan.best, plan.best, temperature, gumbel_uniform(rng, plan.best));
  for_each_survivor(job, plan, slice, [&](Rank rank) {
    const double uniform = gumbel_uniform(rng, rank);
    const double depth = (double{score_of(rank)} - double{score_of(plan.best)}) * coldness;
    if (depth + noise_ceiling(uniform) >= lead.value) {
      const Contender next = contender_of(rank, plan.best, temperature, uniform);
      if (next.value > lead.value || (next.value == lead.value && rank > lead.rank)) {
        lead = next;
      }
    }
  });
  lead = block_winner(lead);
  if (threadIdx.x == 0) {
    job.store.progress[blockIdx.y].contenders[slice] = lead;
  }
}

// Delivers the pick, or publishes the plan of the next pass.
__device__ void conclude(const PickJob& job, const Plan& plan, unsigned pass) {
  Progress& progress = job.store.progress[blockIdx.y];
  if (plan.goal == Goal::gumbel) {
    const Contender mine =
        threadIdx.x < gridDim.x ? progress.contenders[threadIdx.x] : no_contender();
    deliver(job, CudaStatus::ok, token_of(block_winner(mine).rank));
    return;
  }
  if (plan.listing) {
    const Rank selected = Selection(job, plan).resolve();
    if (plan.goal == Goal::cdf) {
      deliver(job, CudaStatus::ok, token_of(selected));
      return;
    }
    if (threadIdx.x == 0) {
      const Goal next = plan.goal == Goal::top_k ? Goal::top_p : Goal::cdf;
      progress.plan = plan_from(next, sequence_of(job).rules, plan.best, selected);
    }
  } else {
    Selection(job, plan).narrow();
  }
  publish(progress, pass + 1);
}

NEXTOK_KERNEL(kDeepResident) deep_pick(const __grid_constant__ PickJob job) {
  Progress& progress = job.store.progress[blockIdx.y];
  for (unsigned ticket = take_ticket(progress); ticket != kDone; ticket = take_ticket(progress)) {
    const Plan plan = progress.plan;
    const unsigned slice = ticket % gridDim.x;
    if (plan.goal == Goal::gumbel) {
      race_slice(job, plan, slice);
    } else if (plan.listing) {
      Selection(job, plan).list(slice);
    } else {
      Selection(job, plan).count(slice);
    }
    if (arrives_last(progress.arrivals)) {
      conclude(job, plan, ticket / gridDim.x);
    }
  }
}

}  // namespace

void load_deep_pick() { load_kernel(deep_pick); }

void launch_deep_pick(CudaStream stream, const PickJob& job, unsigned slices) {
  launch(deep_pick, stream, dim3(slices, static_cast<unsigned>(job.logits.rows)), job);
}

}  // namespace nextok::sampling::cuda
