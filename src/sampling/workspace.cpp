#include "sampling/workspace.h"

namespace nextok::sampling {

Workspace& Workspace::for_row(std::size_t size) {
  // On the heap, since large thread-local objects burden every thread of the host program.
  thread_local const auto space = std::make_unique_for_overwrite<Workspace>();
  if (size > space->capacity) {
    const std::size_t padded = size + kWeighed;
    // NOLINTBEGIN(modernize-avoid-c-arrays)
    space->ranks = std::make_unique_for_overwrite<Rank[]>(padded);
    space->spare_ranks = std::make_unique_for_overwrite<Rank[]>(padded);
    space->sums = std::make_unique_for_overwrite<std::uint64_t[]>(padded);
    space->dry_bias = std::make_unique_for_overwrite<float[]>(blocks_in(size) * kBlock);
    // NOLINTEND(modernize-avoid-c-arrays)
    space->capacity = size;
  }
  return *space;
}

}  // namespace nextok::sampling
