#pragma once

#include <span>
#include <vector>

#include "engine/scheduler/batch_entry.h"
#include "engine/scheduler/slot_pool.h"

namespace nextok::engine {

// For a paged runtime: the entries whose caches do not fit in memory beside those before them. The
// first entry always fits. A reply's length is unknown, so no memory is reserved for it: when it
// grows, a later entry stops fitting, loses its slot and waits.
std::vector<BatchEntry*> entries_beyond_memory(const SlotPool& slots,
                                               std::span<BatchEntry* const> oldest_first);

}  // namespace nextok::engine
