#include "engine/scheduler/batcher.h"

#include <algorithm>
#include <new>
#include <set>
#include <utility>

namespace nextok::engine {
namespace {

// A row of logits can be a megabyte, so a prompt that is scored is evaluated in smaller chunks.
constexpr std::size_t kMaxScoreRows = 64;

bool is_prefill(const BatchEntry* entry) { return entry->pending() > 1; }

// With banned_strings, a model that needs checkpoints evaluates about this many tokens again after
// a match. A checkpoint at every token would copy megabytes each time.
bool is_checkpoint_due(const Slot& slot) {
  constexpr std::size_t kSpacing = 32;
  return slot.tokens.size() >=
         kSpacing + (slot.checkpoints.empty() ? 0 : slot.checkpoints.back().length);
}

// A step's prompt tokens are divided evenly among requests, and then among each one's prompts.
std::size_t prefill_share(const BatchEntry& entry, std::span<BatchEntry* const> batch,
                          std::size_t chunk) {
  std::set<std::uint64_t> requests = {entry.job->request_id};
  std::size_t siblings = 1;
  for (const BatchEntry* other : batch) {
    if (other != &entry && is_prefill(other)) {
      siblings += other->job->request_id == entry.job->request_id ? 1U : 0U;
      requests.insert(other->job->request_id);
    }
  }
  return std::max<std::size_t>(1, chunk / requests.size() / siblings);
}

}  // namespace

void Batcher::run(std::span<BatchEntry* const> batch) {
  const auto prefills = static_cast<std::size_t>(std::ranges::count_if(batch, is_prefill));
  std::vector<BatchEntry*> planned;
  for (BatchEntry* entry : batch) {
    entry->attempt([&] {
      plan(*entry, is_prefill(entry) ? prefill_share(*entry, batch, prefill_chunk_) : 1,
           std::max<std::size_t>(1, batch.size() - prefills));
      planned.push_back(entry);
    });
  }
  if (planned.empty()) {
    return;
  }
  std::exception_ptr error;
  bool has_freed_memory = false;
  try {
    make_room(planned);
    forward(planned);
  } catch (const std::bad_alloc&) {
    error = std::current_exception();
    has_freed_memory = slots_->evict_all_idle();
  } catch (...) {
    error = std::current_exception();
  }
  if (error) {
    for (BatchEntry* entry : planned) {
      entry->attempt([&] { slots_->recover(*entry->slot); });
    }
    if (planned.size() == 1 && !has_freed_memory) {
      planned.front()->error = error;
      return;
    }
    // The runtime does not say whose tokens it failed on, so each entry is tried again alone.
    for (BatchEntry* entry : planned) {
      run({&entry, 1});
    }
    return;
  }
  std::vector<PendingPick> picks;
  std::size_t row = 0;
  for (BatchEntry* entry : planned) {
    entry->attempt([&] { process_output(*entry, row, picks); });
    row += entry->score_rows + entry->pick_rows;
  }
  pick_all(picks);
  for (BatchEntry* entry : planned) {
    if (entry->pick_rows != 0) {
      // Drops the rejected drafts, and what a banned string has taken back.
      entry->attempt(
          [&] { slots_->truncate(*entry->slot, entry->job->reply.computed_tokens().size()); });
    }
  }
}

// Sets the entry's feed and rows. `decoding` is how many entries are past their prefill, by which
// speculation judges how many drafts are worth their cost.
void Batcher::plan(BatchEntry& entry, std::size_t max_tokens, std::size_t decoding) {
  Job& job = *entry.job;
  const std::span<const Token> tokens = job.target_tokens();
  const std::size_t start = entry.slot->tokens.size();
  std::size_t end = std::min(start + std::min(max_tokens, tokens.size() - start),
                             slots_->next_checkpoint(start, job.prompt().size()));
  end = std::min(end, slots_->next_fork(*entry.slot));
  const std::size_t first_scored =
      job.is_scoring() ? std::max(start, job.scorer->rows_seen()) : end;
  end = std::min(end, first_scored + kMaxScoreRows);
  // A model that needs checkpoints undoes rejected drafts by going back to the start of this feed,
  // and a draft head goes on from the hidden row before the last token. So those draft only in a
  // feed of one token. With rejection sampling the text depends on the drafts, which therefore
  // cannot be skipped: the last token is left for the next step.
  const DraftOptions& draft = job.reply.transcript().draft;
  const bool uses_head = draft.source == DraftSource::mtp;
  const bool may_draft = !(slots_->needs_checkpoints() || uses_head) || start + 1 == tokens.size();
  if (!may_draft && end == tokens.size() && job.needs_pick() &&
      draft.mode == DraftMode::rejection) {
    --end;
  }
  entry.feed.assign(tokens.begin() + static_cast<std::ptrdiff_t>(start),
                    tokens.begin() + static_cast<std::ptrdiff_t>(end));
  entry.score_rows = end - std::min(end, first_scored);
  entry.pick_rows = 0;
  if (end == tokens.size() && job.needs_pick()) {
    if (uses_head) {
      slots_->runtime().begin_drafts(entry.slot->index);
    }
    const std::span<const Token> drafts =
        job.reply.draft(may_draft ? kMaxDraftTokens : 0, decoding);
    if (slots_->needs_checkpoints() &&
        (!drafts.empty() || (job.reply.may_rewind() && is_checkpoint_due(*entry.slot)))) {
      slots_->checkpoint(*entry.slot, true, job.reply.held_tokens());
    }
    entry.feed.insert(entry.feed.end(), drafts.begin(), drafts.end());
    entry.pick_rows = drafts.size() + 1;
    // The row after the prompt's last token is picked from, and scores nothing.
    entry.score_rows -= std::min<std::size_t>(entry.score_rows, 1);
  }
  slots_->leave_fork_behind(*entry.slot, entry.feed.size());
}

// Admission only estimates which pages will be shared. If the feeds do not fit after all, the
// newest jobs lose their slots and wait.
void Batcher::make_room(std::vector<BatchEntry*>& planned) {
  while (slots_->is_paged()) {
    std::size_t growth = 0;
    for (const BatchEntry* entry : planned) {
      growth += slots_->page_counter().growth(entry->slot->pages, entry->feed.size());
    }
    slots_->make_room(growth);
    if (planned.size() == 1 || slots_->bytes() + growth <= slots_->limits().memory) {
      return;
    }
    const auto newest = std::ranges::max_element(
        planned, {}, [](const BatchEntry* entry) { return entry->job->id; });
    slots_->release(*std::exchange((*newest)->slot, nullptr));
    planned.erase(newest);
  }
}

void Batcher::forward(std::span<BatchEntry* const> planned) {
  std::vector<runtime::Feed> feeds;
  for (const BatchEntry* entry : planned) {
    feeds.push_back({entry->slot->index, entry->feed, entry->score_rows + entry->pick_rows});
  }
  ++counters_->steps;
  slots_->runtime().forward(feeds);
}

// The entry's rows of logits start at `first_row` of the pass.
void Batcher::process_output(BatchEntry& entry, std::size_t first_row,
                             std::vector<PendingPick>& picks) {
  Job& job = *entry.job;
  Slot& slot = *entry.slot;
  const runtime::Runtime& runtime = slots_->runtime();
  const std::size_t checkpoint = slots_->next_checkpoint(slot.tokens.size(), job.prompt().size());
  slots_->append(slot, entry.feed);
  job.last_pass = Job::Clock::now();
  job.evaluated_tokens += entry.feed.size();
  counters_->evaluated_tokens += entry.feed.size();
  const std::size_t first_scored = slot.tokens.size() - entry.pick_rows - entry.score_rows;
  for (std::size_t row = 0; row < entry.score_rows; ++row) {
    job.scorer->add(job.prompt(), first_scored + row, runtime.logits(first_row + row));
  }
  if (entry.pick_rows == 0) {
    if (slot.tokens.size() == checkpoint) {
      slots_->checkpoint(slot, false);
    }
    return;
  }
  std::vector<Logits> rows;
  rows.reserve(entry.pick_rows);
  for (std::size_t row = 0; row < entry.pick_rows; ++row) {
    rows.emplace_back(runtime.logits(first_row + entry.score_rows + row));
  }
  for (BatchEntry* follower : entry.followers) {
    follower->job->cached_tokens = job.cached_tokens;
    picks.push_back({follower, rows, follower->job->reply.steps_on_any_thread()});
  }
  picks.push_back({&entry, std::move(rows), job.reply.steps_on_any_thread()});
}

void Batcher::pick_all(std::span<PendingPick> picks) {
  slots_->runtime().for_each(picks.size(), [&picks](std::size_t index) {
    if (picks[index].is_on_any_thread) {
      pick(picks[index]);
    }
  });
  for (PendingPick& pending : picks) {
    if (!pending.is_on_any_thread) {
      pick(pending);
    }
    counters_->generated_tokens += pending.new_tokens;
  }
}

void Batcher::pick(PendingPick& pending) {
  pending.entry->attempt([&] {
    Job& job = *pending.entry->job;
    if (!job.first_pick) {
      job.first_pick = Job::Clock::now();
    }
    const std::size_t before = job.reply.transcript().picks.size();
    job.reply.step(pending.rows);
    pending.new_tokens = job.reply.transcript().picks.size() - before;
    job.last_pick = Job::Clock::now();
    pending.entry->done = job.reply.finished();
  });
}

}  // namespace nextok::engine
