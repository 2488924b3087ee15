#pragma once

// The best candidates of a summarised row, found by one block that reads few groups again.

#include <algorithm>
#include <array>
#include <cstdint>

#include "sampling/cuda/summary.cuh"

namespace nextok::sampling::cuda {

// Room for the head and a group from each warp, so that reading in such steps cannot overflow.
inline constexpr unsigned kFound = kHead + kWarps * kGroup;

struct HeadMemory {
  std::array<Rank, kHead> sorted;
  std::array<Rank, kFound> found;
  std::array<std::uint16_t, kMaxGroups> groups;
  unsigned found_count;
  unsigned group_count;
};

struct Head {
  const Rank* ranks;  // Best first, in shared memory.
  unsigned size;      // Fewer than were wanted only if the row has no more.
};

// An ordinal that `wanted` threads' leaders reach, and so at least as many candidates; or, failing
// that, the lowest of any candidate.
__device__ inline unsigned find_threshold(const Leaders& leaders, unsigned wanted) {
  if (wanted == 1) {
    return leaders.best;
  }
  // Each bit costs a barrier, and the last ten would seldom rule out a group.
  unsigned threshold = 0;
  for (unsigned bit = 1U << 31U; bit >= 1U << 10U; bit /= 2) {
    threshold |= block_count(leaders.mine >= (threshold | bit)) >= wanted ? bit : 0;
  }
  return Max()(threshold, ordinal_of(kLowestScore));
}

__device__ inline unsigned list_groups(const Store& store, unsigned threshold, HeadMemory& memory) {
  if (threadIdx.x == 0) {
    memory.group_count = 0;
    memory.found_count = 0;
  }
  __syncthreads();
  const Summary* summaries = store.summaries_of(blockIdx.y);
  for (unsigned group = threadIdx.x; group < store.groups(); group += kThreads) {
    if (summaries[group].best >= threshold) {
      memory.groups[atomicAdd(&memory.group_count, 1U)] = static_cast<std::uint16_t>(group);
    }
  }
  __syncthreads();
  return memory.group_count;
}

// No two ranks are equal, so each one's place is the number of better ones.
__device__ inline void sort_best(HeadMemory& memory, unsigned found, unsigned wanted) {
  for (unsigned i = threadIdx.x; i < found; i += kThreads) {
    const Rank rank = memory.found[i];
    unsigned place = 0;
    for (unsigned other = 0; other < found; ++other) {
      place += memory.found[other] > rank ? 1U : 0U;
    }
    if (place < wanted) {
      memory.sorted[place] = rank;
    }
  }
}

// `wanted` is 1 to kHead, and the row's status is ok.
__device__ inline Head find_head(const Store& store, const Row& row, const Leaders& leaders,
                                 unsigned wanted) {
  auto& memory = block_memory<HeadMemory>();
  const unsigned threshold = find_threshold(leaders, wanted);
  const unsigned groups = list_groups(store, threshold, memory);
  Rank floor = static_cast<Rank>(std::uint64_t{threshold} << kIdBits);
  const auto collect = [&](const Scores& scores) {
    for_each_from(floor, scores, [&](Rank rank) {
      if (const unsigned slot = atomicAdd(&memory.found_count, 1U); slot < kFound) {
        memory.found[slot] = rank;
      }
    });
  };

  // All groups at once, unless ties or neighbours flood the list. Then it starts again in steps,
  // each of which cuts the list back and raises the floor.
  unsigned step = groups;
  unsigned kept = 0;
  for (unsigned done = 0;;) {
    const Range range = {.begin = done, .end = std::min(done + step, groups)};
    row.read(range, [&](unsigned index) -> unsigned { return memory.groups[index]; }, collect);
    __syncthreads();
    if (const unsigned found = memory.found_count; found <= kFound) {
      sort_best(memory, found, wanted);
      kept = std::min(found, wanted);
      done = range.end;
    } else {
      step = kWarps;
    }
    __syncthreads();
    if (done == groups) {
      return {.ranks = memory.sorted.data(), .size = kept};
    }
    if (threadIdx.x < kept) {
      memory.found[threadIdx.x] = memory.sorted[threadIdx.x];
    }
    if (threadIdx.x == 0) {
      memory.found_count = kept;
    }
    floor = kept == wanted ? memory.sorted[kept - 1] : floor;
    __syncthreads();
  }
}

}  // namespace nextok::sampling::cuda
