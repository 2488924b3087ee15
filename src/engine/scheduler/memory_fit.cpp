#include "engine/scheduler/memory_fit.h"

#include <algorithm>

namespace nextok::engine {
namespace {

// The pages that an entry shares with the others now, or will share once it forks their prefix.
// `seen` has the others' pages.
std::size_t shared_pages(const PageCounter& counter, const BatchEntry& entry,
                         std::span<const BatchEntry* const> others,
                         const PageCounter::PageSet& seen) {
  std::size_t shared = entry.slot != nullptr ? counter.count_in(entry.slot->pages, seen) : 0;
  if (entry.job->overwrites_slot() || (entry.slot != nullptr && entry.pending() <= 1)) {
    return shared;
  }
  const std::size_t own = entry.slot != nullptr ? entry.slot->tokens.size() : 0;
  for (const BatchEntry* other : others) {
    if (const std::size_t prefix = entry.job->reusable_from(*other->job); prefix > own) {
      shared = std::max(shared, prefix / counter.paging().tokens);
    }
  }
  return shared;
}

}  // namespace

std::vector<BatchEntry*> entries_beyond_memory(const SlotPool& slots,
                                               std::span<BatchEntry* const> oldest_first) {
  const PageCounter& counter = slots.page_counter();
  const std::size_t capacity = slots.limits().memory;
  const auto bytes_of = [&](const Job& job) {
    const DraftOptions& draft = job.reply.transcript().draft;
    const bool drafts = job.needs_pick() && draft.source != DraftSource::none;
    return counter.paging().total_bytes(job.target_tokens().size() + (drafts ? draft.tokens : 0));
  };
  // Usually all fit even with no page shared, and the slower count below is not needed.
  std::size_t unshared = 0;
  for (const BatchEntry* entry : oldest_first) {
    unshared += bytes_of(*entry->job);
  }
  if (unshared <= capacity) {
    return {};
  }
  std::vector<const BatchEntry*> fitting;
  std::vector<BatchEntry*> excess;
  PageCounter::PageSet seen;
  std::size_t used = 0;
  for (BatchEntry* entry : oldest_first) {
    const std::size_t needed =
        bytes_of(*entry->job) -
        shared_pages(counter, *entry, fitting, seen) * counter.paging().bytes;
    if (!fitting.empty() && used + needed > capacity) {
      excess.push_back(entry);
      continue;
    }
    used += needed;
    fitting.push_back(entry);
    if (entry->slot != nullptr) {
      counter.add_to(entry->slot->pages, seen);
    }
  }
  return excess;
}

}  // namespace nextok::engine
