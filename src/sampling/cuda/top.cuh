#pragma once

// Finds a row's best candidates. One block does it, and reads again only the groups whose maxima
// are high enough.

#include <algorithm>
#include <array>
#include <cstdint>

#include "sampling/cuda/group_stats.cuh"

namespace nextok::sampling::cuda {

// The list of candidates has room for the best so far and one whole group from each warp.
inline constexpr unsigned kMaxFound = kMaxTop + kWarps * kGroupLogits;

struct TopMemory {
  std::array<Rank, kMaxTop> sorted;
  std::array<Rank, kMaxFound> found;
  std::array<std::uint16_t, kMaxGroups> groups;
  unsigned found_count;
  unsigned group_count;
};

struct Top {
  const Rank* ranks;  // Best first, in shared memory.
  unsigned size;      // Fewer than were wanted only if the row has no more.
};

// An ordinal that the maxima of `wanted` threads reach, and so at least as many candidates. If too
// few threads have a candidate, it is the lowest that a candidate can have.
__device__ inline unsigned find_threshold(const Maxima& maxima, unsigned wanted) {
  if (wanted == 1) {
    return maxima.row;
  }
  // Each bit costs a barrier, and the last ten would seldom rule out a group.
  unsigned threshold = 0;
  for (unsigned bit = 1U << 31U; bit >= 1U << 10U; bit /= 2) {
    threshold |= block_count(maxima.thread >= (threshold | bit)) >= wanted ? bit : 0;
  }
  return Max()(threshold, ordinal_of(kLowestScore));
}

// Lists the groups that reach the threshold, and returns their number.
__device__ inline unsigned list_groups(const Buffers& buffers, unsigned threshold,
                                       TopMemory& memory) {
  if (threadIdx.x == 0) {
    memory.group_count = 0;
    memory.found_count = 0;
  }
  __syncthreads();
  for_each_group(buffers, [&](unsigned group, const GroupStats& stats) {
    if (stats.max >= threshold) {
      memory.groups[atomicAdd(&memory.group_count, 1U)] = static_cast<std::uint16_t>(group);
    }
  });
  __syncthreads();
  return memory.group_count;
}

// No two ranks are equal, so each one's place is the number of better ones.
__device__ inline void sort_best(TopMemory& memory, unsigned found, unsigned wanted) {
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

// `wanted` is 1 to kMaxTop, and the row's status is ok.
__device__ inline Top find_top(const Buffers& buffers, const RowReader& reader,
                               const Maxima& maxima, unsigned wanted) {
  auto& memory = shared_memory<TopMemory>();
  const unsigned threshold = find_threshold(maxima, wanted);
  const unsigned groups = list_groups(buffers, threshold, memory);
  Rank floor = static_cast<Rank>(std::uint64_t{threshold} << kIdBits);
  const auto collect = [&](const Scores& scores) {
    for_each_from(floor, scores, [&](Rank rank) {
      if (const unsigned slot = atomicAdd(&memory.found_count, 1U); slot < kMaxFound) {
        memory.found[slot] = rank;
      }
    });
  };

  // The first try reads all the groups. If the list overflows, as it can with many ties, they are
  // read again a few at a time, and each step cuts the list back and raises the floor.
  unsigned step = groups;
  unsigned kept = 0;
  for (unsigned done = 0;;) {
    const Range range = {.begin = done, .end = std::min(done + step, groups)};
    reader.read(range, [&](unsigned index) -> unsigned { return memory.groups[index]; }, collect);
    __syncthreads();
    if (const unsigned found = memory.found_count; found <= kMaxFound) {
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
