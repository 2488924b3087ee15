#pragma once

// Radix selection: the first candidate, in rank order, whose running sum reaches a target. For
// top_k every candidate weighs 1. Blocks call count() or list() on their slices of the row, and
// the last of them then calls narrow() or resolve().

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "sampling/cuda/pick.cuh"
#include "sampling/cuda/row.cuh"

namespace nextok::sampling::cuda {

// Calls visit(rank) for each candidate of a slice that the plan's floor keeps.
template <class Visit>
__device__ void for_each_survivor(const PickJob& job, const Plan& plan, unsigned slice,
                                  Visit visit) {
  const Summary* summaries = job.store.summaries_of(blockIdx.y);
  const auto lowest = static_cast<unsigned>(plan.floor >> kIdBits);
  Row(job).read(
      slice_of(job.store, slice),
      [&](unsigned group) { return summaries[group].best >= lowest ? group : kNoGroup; },
      [&](const Scores& scores) { for_each_from(plan.floor, scores, visit); });
}

// Shared memory adds only 32 bits natively, so a mass is kept in halves.
struct BinMemory {
  std::array<unsigned, kBins> low;
  std::array<unsigned, kBins> high;
  std::array<unsigned, kBins> counts;
};

struct ListMemory {
  std::array<Rank, kListed> ranks;
  std::array<Mass, kListed> masses;
};

// The last digit that is ever counted leaves a bin that fits the list.
static_assert((1U << kKeyBits % kDigitBits) <= kListed);

class Selection {
 public:
  __device__ Selection(const PickJob& job, const Plan& plan)
      : job_(job),
        rules_(sequence_of(job).rules),
        progress_(job.store.progress[blockIdx.y]),
        plan_(plan),
        temperature_(plan.goal == Goal::top_p ? rules_.filter_temperature : rules_.temperature) {}

  // Adds the slice to the row's histogram of the next digit.
  __device__ void count(unsigned slice) const {
    auto& bins = block_memory<BinMemory>();
    for (unsigned bin = threadIdx.x; bin < kBins; bin += kThreads) {
      bins.low[bin] = bins.high[bin] = bins.counts[bin] = 0;
    }
    __syncthreads();
    for_each_match(slice, [&](Rank /*rank*/, std::uint64_t key, Mass mass) {
      const auto bin = static_cast<unsigned>(key >> (plan_.open_bits - kDigitBits)) % kBins;
      const auto low = static_cast<unsigned>(mass);
      const bool carries = atomicAdd(&bins.low[bin], low) + low < low;
      if (const unsigned high = static_cast<unsigned>(mass >> 32U) + (carries ? 1 : 0); high != 0) {
        atomicAdd(&bins.high[bin], high);
      }
      atomicAdd(&bins.counts[bin], 1U);
    });
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < kBins; bin += kThreads) {
      if (bins.counts[bin] != 0) {
        atomicAdd(&progress_.masses[bin], Mass{bins.high[bin]} << 32U | bins.low[bin]);
        atomicAdd(&progress_.counts[bin], bins.counts[bin]);
      }
    }
  }

  // Stores the plan for the bin that holds the target, and clears the histogram.
  __device__ void narrow() const {
    constexpr unsigned kEach = kBins / kThreads;
    const unsigned first = threadIdx.x * kEach;
    Mass mine = 0;
    for (unsigned bin = first; bin < first + kEach; ++bin) {
      mine += progress_.masses[bin];
    }
    const RunningSum sum = block_scan(mine);
    const Mass target = plan_.open_bits == kKeyBits ? target_in(sum.total) : plan_.target;
    Mass before = sum.through - mine;
    for (unsigned bin = first; bin < first + kEach; ++bin) {
      const Mass through = before + progress_.masses[bin];
      if (before < target && target <= through) {
        Plan next = plan_;
        next.prefix = plan_.prefix << kDigitBits | bin;
        next.open_bits = plan_.open_bits - kDigitBits;
        next.target = target - before;
        next.listing = progress_.counts[bin] <= kListed;
        progress_.plan = next;
      }
      before = through;
      progress_.masses[bin] = 0;
      progress_.counts[bin] = 0;
    }
  }

  __device__ void list(unsigned slice) const {
    for_each_match(slice, [&](Rank rank, std::uint64_t /*key*/, Mass /*mass*/) {
      progress_.list[atomicAdd(&progress_.listed, 1U)] = rank;
    });
  }

  // The selected candidate. Clears the list.
  [[nodiscard]] __device__ Rank resolve() const {
    auto& memory = block_memory<ListMemory>();
    const unsigned listed = progress_.listed;
    for (unsigned i = threadIdx.x; i < listed; i += kThreads) {
      memory.ranks[i] = progress_.list[i];
      memory.masses[i] = weigh(memory.ranks[i]);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      progress_.listed = 0;
    }
    Rank first = 0;
    for (unsigned i = threadIdx.x; i < listed; i += kThreads) {
      const Rank rank = memory.ranks[i];
      Mass through = 0;
      for (unsigned other = 0; other < listed; ++other) {
        through += memory.ranks[other] >= rank ? memory.masses[other] : 0;
      }
      first = through >= plan_.target ? Max()(first, rank) : first;
    }
    return block_reduce(first, Max());
  }

 private:
  // Ascends as ranks descend. The first digit is linear in the score, which spreads a row over the
  // bins as a float's leading bits would not, so that one digit is usually enough.
  [[nodiscard]] __device__ std::uint64_t key_of(Rank rank) const {
    constexpr float kBinsPerUnit = 64;
    const float depth = (score_of(plan_.best) - score_of(rank)) * kBinsPerUnit;
    const auto digit = static_cast<unsigned>(fminf(depth, kBins - 1));
    return ((std::uint64_t{digit} + 1) << kRankBits) - 1 - static_cast<std::uint64_t>(rank);
  }

  [[nodiscard]] __device__ Mass weigh(Rank rank) const {
    return plan_.goal == Goal::top_k ? 1 : mass_of(rank, plan_.best, temperature_);
  }

  [[nodiscard]] __device__ Mass target_in(Mass total) const {
    if (plan_.goal == Goal::top_k) {
      return std::min(Mass{rules_.top_k}, total);
    }
    return plan_.goal == Goal::top_p ? nucleus_mass(rules_.top_p, total)
                                     : draw_target(rng_of(job_), total);
  }

  // A candidate that weighs nothing is never the first to reach a sum.
  template <class Visit>
  __device__ void for_each_match(unsigned slice, Visit visit) const {
    for_each_survivor(job_, plan_, slice, [&](Rank rank) {
      if (const std::uint64_t key = key_of(rank); key >> plan_.open_bits == plan_.prefix) {
        if (const Mass mass = weigh(rank); mass != 0) {
          visit(rank, key, mass);
        }
      }
    });
  }

  const PickJob& job_;
  const Rules& rules_;
  Progress& progress_;
  const Plan& plan_;
  float temperature_;
};

}  // namespace nextok::sampling::cuda
