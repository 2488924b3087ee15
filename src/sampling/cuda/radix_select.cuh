#pragma once

// Radix selection: finds the first candidate, in rank order, whose running sum reaches a target.
// For top_k every candidate weighs 1. In each pass, blocks call count() or list() on their slices
// of the row, and the last of them then calls narrow() or resolve().

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "sampling/cuda/pick.cuh"
#include "sampling/cuda/row.cuh"

namespace nextok::sampling::cuda {

// Calls visit(rank) for each candidate of a slice that the pass's floor keeps.
template <class Visit>
__device__ void for_each_survivor(const PickJob& job, const Pass& pass, unsigned slice,
                                  Visit visit) {
  const GroupStats* stats = job.buffers.stats_of(blockIdx.y);
  const auto lowest = static_cast<unsigned>(pass.floor >> kIdBits);
  RowReader(job).read(
      slice_of(job.buffers, slice),
      [&](unsigned group) { return stats[group].max >= lowest ? group : kNoGroup; },
      [&](const Scores& scores) { for_each_from(pass.floor, scores, visit); });
}

// Shared memory adds only 32 bits natively, so a mass is kept in halves.
struct HistogramMemory {
  std::array<unsigned, kBins> low;
  std::array<unsigned, kBins> high;
  std::array<unsigned, kBins> counts;
};

struct ListMemory {
  std::array<Rank, kMaxListed> ranks;
  std::array<Mass, kMaxListed> masses;
};

// The last digit that is ever counted leaves a bin that fits the list.
static_assert((1U << kKeyBits % kDigitBits) <= kMaxListed);

class RadixSelect {
 public:
  __device__ RadixSelect(const PickJob& job, const Pass& pass)
      : job_(job),
        params_(sequence_of(job).params),
        scratch_(job.buffers.scratch[blockIdx.y]),
        pass_(pass),
        temperature_(pass.stage == Stage::top_p ? params_.filter_temperature
                                                : params_.temperature) {}

  // Adds the slice to the row's histogram of the next digit.
  __device__ void count(unsigned slice) const {
    auto& bins = shared_memory<HistogramMemory>();
    for (unsigned bin = threadIdx.x; bin < kBins; bin += kThreads) {
      bins.low[bin] = bins.high[bin] = bins.counts[bin] = 0;
    }
    __syncthreads();
    for_each_match(slice, [&](Rank /*rank*/, std::uint64_t key, Mass mass) {
      const auto bin = static_cast<unsigned>(key >> (pass_.open_bits - kDigitBits)) % kBins;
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
        atomicAdd(&scratch_.masses[bin], Mass{bins.high[bin]} << 32U | bins.low[bin]);
        atomicAdd(&scratch_.counts[bin], bins.counts[bin]);
      }
    }
  }

  // Stores the next pass, for the bin that holds the target, and clears the histogram.
  __device__ void narrow() const {
    constexpr unsigned kThreadBins = kBins / kThreads;
    const unsigned first = threadIdx.x * kThreadBins;
    Mass mine = 0;
    for (unsigned bin = first; bin < first + kThreadBins; ++bin) {
      mine += scratch_.masses[bin];
    }
    const RunningSum sum = block_scan(mine);
    const Mass target = pass_.open_bits == kKeyBits ? target_in(sum.total) : pass_.target;
    Mass before = sum.through - mine;
    for (unsigned bin = first; bin < first + kThreadBins; ++bin) {
      const Mass through = before + scratch_.masses[bin];
      if (before < target && target <= through) {
        Pass next = pass_;
        next.prefix = pass_.prefix << kDigitBits | bin;
        next.open_bits = pass_.open_bits - kDigitBits;
        next.target = target - before;
        next.listing = scratch_.counts[bin] <= kMaxListed;
        scratch_.pass = next;
      }
      before = through;
      scratch_.masses[bin] = 0;
      scratch_.counts[bin] = 0;
    }
  }

  // Adds the slice's candidates in the chosen bin to the row's list.
  __device__ void list(unsigned slice) const {
    for_each_match(slice, [&](Rank rank, std::uint64_t /*key*/, Mass /*mass*/) {
      scratch_.list[atomicAdd(&scratch_.listed, 1U)] = rank;
    });
  }

  // Returns the selected candidate, and clears the list.
  [[nodiscard]] __device__ Rank resolve() const {
    auto& memory = shared_memory<ListMemory>();
    const unsigned listed = scratch_.listed;
    for (unsigned i = threadIdx.x; i < listed; i += kThreads) {
      memory.ranks[i] = scratch_.list[i];
      memory.masses[i] = weigh(memory.ranks[i]);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      scratch_.listed = 0;
    }
    Rank first = 0;
    for (unsigned i = threadIdx.x; i < listed; i += kThreads) {
      const Rank rank = memory.ranks[i];
      Mass through = 0;
      for (unsigned other = 0; other < listed; ++other) {
        through += memory.ranks[other] >= rank ? memory.masses[other] : 0;
      }
      first = through >= pass_.target ? Max()(first, rank) : first;
    }
    return block_reduce(first, Max());
  }

 private:
  // Keys ascend as ranks descend. The first digit is linear in the score, so it spreads a row over
  // the bins better than a float's leading bits would, and one digit is usually enough.
  [[nodiscard]] __device__ std::uint64_t key_of(Rank rank) const {
    constexpr float kBinsPerUnit = 64;
    const float distance = (score_of(pass_.best) - score_of(rank)) * kBinsPerUnit;
    const auto digit = static_cast<unsigned>(fminf(distance, kBins - 1));
    return ((std::uint64_t{digit} + 1) << kRankBits) - 1 - static_cast<std::uint64_t>(rank);
  }

  [[nodiscard]] __device__ Mass weigh(Rank rank) const {
    return pass_.stage == Stage::top_k ? 1 : mass_of(rank, pass_.best, temperature_);
  }

  [[nodiscard]] __device__ Mass target_in(Mass total) const {
    if (pass_.stage == Stage::top_k) {
      return std::min(Mass{params_.top_k}, total);
    }
    return pass_.stage == Stage::top_p ? nucleus_mass(params_.top_p, total)
                                       : draw_target(rng_of(job_), total);
  }

  // Calls visit(rank, key, mass) for each survivor whose key has the prefix. It skips those that
  // weigh nothing, since none of them can be the first to reach a sum.
  template <class Visit>
  __device__ void for_each_match(unsigned slice, Visit visit) const {
    for_each_survivor(job_, pass_, slice, [&](Rank rank) {
      if (const std::uint64_t key = key_of(rank); key >> pass_.open_bits == pass_.prefix) {
        if (const Mass mass = weigh(rank); mass != 0) {
          visit(rank, key, mass);
        }
      }
    });
  }

  const PickJob& job_;
  const Params& params_;
  Scratch& scratch_;
  const Pass& pass_;
  float temperature_;
};

}  // namespace nextok::sampling::cuda
