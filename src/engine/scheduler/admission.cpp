#include "engine/scheduler/admission.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "engine/scheduler/memory_fit.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

// Without paging, changing the batch means copying whole caches, so it is done only this often.
constexpr std::size_t kStepsBetweenSwaps = 64;

// Each request's first entry, then each one's second, and so on.
std::vector<BatchEntry*> interleave(std::span<const std::vector<BatchEntry*>> requests) {
  std::vector<BatchEntry*> result;
  for (std::size_t round = 0, before = SIZE_MAX; before != result.size(); ++round) {
    before = result.size();
    for (const std::vector<BatchEntry*>& entries : requests) {
      if (round < entries.size()) {
        result.push_back(entries[round]);
      }
    }
  }
  return result;
}

// The choices of a prompt that have no token yet all need the same row of logits.
bool share_first_row(const BatchEntry& left, const BatchEntry& right) {
  const auto needs_first_row = [](const BatchEntry& entry) {
    return !entry.error && entry.job->first_choice != nullptr && entry.job->needs_pick() &&
           entry.job->reply.tokens().size() == entry.job->prompt().size();
  };
  return left.job->first_choice == right.job->first_choice && needs_first_row(left) &&
         needs_first_row(right);
}

}  // namespace

Admission::Admission(SlotPool& slots, EngineCounters& counters)
    : slots_(&slots),
      counters_(&counters),
      parallel_(slots.runtime().sequences()),
      queue_(parallel_, slots.is_paged() ? 1 : kStepsBetweenSwaps) {}

// A stalled job waits for its caller to take steps, and still counts towards its request's limit.
// Otherwise a slow caller would have all its choices in progress at once, each with its memory.
std::vector<BatchEntry> Admission::runnable(std::span<Job* const> jobs) const {
  const auto is_live = [](const Job* job) {
    return !job->done && !job->error && !job->is_withdrawn;
  };
  const auto is_stalled = [&](const Job* job) {
    return is_live(job) && !job->operation && job->ready.size() >= job->max_ready;
  };
  std::vector<BatchEntry> entries;
  entries.reserve(jobs.size());
  for (auto next = jobs.begin(); next != jobs.end();) {
    const auto end = std::find_if(
        next, jobs.end(), [&](const Job* job) { return job->request_id != (*next)->request_id; });
    const bool has_stalled = std::any_of(next, end, is_stalled);
    for (std::size_t live = 0; next != end; ++next) {
      if (is_live(*next) && (++live <= parallel_ || !has_stalled) && !is_stalled(*next)) {
        entries.push_back({.job = *next, .has_stalled_sibling = has_stalled});
      }
    }
  }
  return entries;
}

std::vector<BatchEntry*> Admission::admit(std::span<BatchEntry> entries) {
  std::vector<Candidates> requests = candidates_of(entries);
  if (slots_->is_paged()) {
    drop_what_does_not_fit(requests);
  }
  const std::vector<BatchEntry*> order = fair_order(requests);
  release_all_but(order, entries);
  std::vector<BatchEntry*> batch;
  for (auto next = order.begin(); next != order.end() && batch.size() < parallel_; ++next) {
    BatchEntry& entry = **next;
    entry.job->is_new = false;
    if (should_wait_for_prefix(entry, batch)) {
      continue;
    }
    entry.attempt([&] { assign_slot(entry, {next + 1, order.end()}); });
    if (entry.slot != nullptr && entry.goes_on()) {
      find_followers(entry, entries);
      batch.push_back(&entry);
    }
  }
  return batch;
}

// Groups the entries by request, and fails those that are cancelled. Of the choices that need the
// same first row, only one is a candidate.
std::vector<Admission::Candidates> Admission::candidates_of(std::span<BatchEntry> entries) const {
  std::vector<Candidates> requests;
  for (BatchEntry& entry : entries) {
    Job& job = *entry.job;
    entry.slot = job.slot != nullptr && job.slot->job_id == job.id ? job.slot : nullptr;
    if (job.cancelled()) {
      entry.error = std::make_exception_ptr(Cancelled());
      continue;
    }
    if (requests.empty() || requests.back().front()->job->request_id != job.request_id) {
      requests.emplace_back();
    }
    Candidates& chosen = requests.back();
    if (chosen.size() < parallel_ && std::ranges::none_of(chosen, [&](const BatchEntry* other) {
          return share_first_row(entry, *other);
        })) {
      chosen.push_back(&entry);
    }
  }
  return requests;
}

void Admission::drop_what_does_not_fit(std::vector<Candidates>& requests) const {
  const std::vector<BatchEntry*> excess = entries_beyond_memory(*slots_, interleave(requests));
  for (Candidates& entries : requests) {
    std::erase_if(entries,
                  [&](BatchEntry* entry) { return std::ranges::count(excess, entry) != 0; });
  }
  std::erase_if(requests, [](const Candidates& entries) { return entries.empty(); });
}

std::vector<BatchEntry*> Admission::fair_order(std::span<const Candidates> requests) {
  std::vector<FairQueue::Entry> waiting;
  waiting.reserve(requests.size());
  for (const Candidates& entries : requests) {
    const Job& job = *entries.front()->job;
    waiting.push_back({job.request_id, job.is_new && job.id == job.request_id});
  }
  std::vector<Candidates> ordered;
  for (const std::size_t index : queue_.order(waiting)) {
    ordered.push_back(requests[index]);
  }
  return interleave(ordered);
}

void Admission::release_all_but(std::span<BatchEntry* const> kept, std::span<BatchEntry> entries) {
  std::vector<std::uint64_t> ids(kept.size());
  std::ranges::transform(kept, ids.begin(), [](const BatchEntry* entry) { return entry->job->id; });
  std::ranges::sort(ids);
  const auto is_kept = [&](std::uint64_t id) { return std::ranges::binary_search(ids, id); };
  for (Slot& slot : slots_->all()) {
    if (!slot.is_idle() && !is_kept(slot.job_id)) {
      slots_->release(slot);
    }
  }
  for (BatchEntry& entry : entries) {
    entry.slot = entry.slot != nullptr && !entry.slot->is_idle() ? entry.slot : nullptr;
  }
  std::erase_if(swapped_, [&](const auto& each) { return !is_kept(each.first); });
}

// Prompts that arrive together often start alike. If an entry of the batch is about to evaluate a
// page or more that this one needs too, this one waits and then forks it.
bool Admission::should_wait_for_prefix(const BatchEntry& entry,
                                       std::span<BatchEntry* const> batch) const {
  if (!slots_->is_paged() || slots_->needs_checkpoints() || entry.job->operation ||
      (entry.slot != nullptr && entry.pending() <= 1)) {
    return false;
  }
  const std::size_t page = slots_->page_counter().paging().tokens;
  const auto ahead = std::ranges::find_if(batch, [&](const BatchEntry* other) {
    return other->pending() >= page && !other->job->is_scoring() &&
           entry.job->reusable_from(*other->job) >= other->slot->tokens.size() + page;
  });
  if (ahead == batch.end()) {
    return false;
  }
  slots_->expect_branch(*(*ahead)->slot, entry.job->reusable_from(*(*ahead)->job));
  return true;
}

// Leaves the entry without a slot if none can be had. `later` are the entries that it may preempt.
void Admission::assign_slot(BatchEntry& entry, std::span<BatchEntry* const> later) {
  Job& job = *entry.job;
  const SlotRequest request = job.slot_request(job.reusable_prefix());
  const std::size_t prompt_size = job.prompt().size();
  if (entry.slot == nullptr) {
    if (!slots_->is_paged() && std::ranges::none_of(slots_->all(), &Slot::is_idle)) {
      swap_out(later);
    }
    const auto swapped = swapped_.find(job.id);
    entry.slot = job.slot = job.overwrites_slot() || swapped != swapped_.end()
                                ? slots_->acquire_any(request)
                                : slots_->acquire(request);
    if (entry.slot == nullptr) {
      return;
    }
    if (swapped != swapped_.end()) {
      Swapped own = std::move(swapped_.extract(swapped).mapped());
      slots_->load(*entry.slot, job.slot_request(own.tokens), own.state,
                   std::move(own.checkpoints));
    }
    if (!job.cached_tokens) {
      job.cached_tokens = std::min(entry.slot->tokens.size(), prompt_size);
      counters_->cached_tokens += *job.cached_tokens;
    }
  } else if (slots_->is_paged() && entry.pending() > 1) {
    // Since this prefill began, another job may have evaluated more of the same prompt.
    const std::size_t before = entry.slot->tokens.size();
    slots_->reuse_longer_prefix(*entry.slot, request);
    const std::size_t cached = job.cached_tokens.value_or(0);
    const std::size_t after = std::min(entry.slot->tokens.size(), prompt_size);
    const std::size_t gained = std::min(after - std::min(after, before), prompt_size - cached);
    job.cached_tokens = cached + gained;
    counters_->cached_tokens += gained;
  }
  if (job.overwrites_slot() || entry.pending() == 0) {
    if (job.operation) {
      job.operation->run(*slots_, *entry.slot);
    }
    entry.done = true;
  }
}

// Frees the slot of the last of these entries that has one, if a copy of it fits in memory.
void Admission::swap_out(std::span<BatchEntry* const> entries) {
  std::size_t room = slots_->limits().memory;
  for (const auto& [id, swapped] : swapped_) {
    room -= std::min(room, swapped.state.size());
  }
  const runtime::Runtime& runtime = slots_->runtime();
  for (BatchEntry* entry : std::views::reverse(entries)) {
    if (const Slot* slot = entry->slot;
        slot != nullptr && runtime.cache_bytes(slot->index) <= room) {
      swapped_.emplace(entry->job->id,
                       Swapped{runtime.save(slot->index), slot->tokens, slot->checkpoints});
      slots_->release(*std::exchange(entry->slot, nullptr));
      return;
    }
  }
}

// A constraint's mask can cost as much as a forward pass, and every request waits for all the picks
// of a step. So constrained choices take their first token only `parallel` at a time. So do
// those with banned_strings, which may each keep a copy of the row.
void Admission::find_followers(BatchEntry& entry, std::span<BatchEntry> entries) const {
  const ReplyState& reply = entry.job->reply;
  const std::size_t limit =
      reply.setup().constraints || reply.may_rewind() ? parallel_ - 1 : entries.size();
  for (BatchEntry& other : entries) {
    if (entry.followers.size() < limit && &other != &entry && share_first_row(entry, other)) {
      entry.followers.push_back(&other);
    }
  }
}

}  // namespace nextok::engine
