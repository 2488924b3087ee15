#include "engine/batcher.h"

#include <algorithm>
#include <utility>

#include "nextok/error.h"

namespace nextok::engine {
namespace {

// A row can be a megabyte, so a prompt that is scored goes in shorter pieces.
constexpr std::size_t kMostPromptRows = 64;

template <class Work>
void attempt(Turn& turn, const Work& work) {
  try {
    if (!turn.error) {
      work();
    }
  } catch (...) {
    turn.error = std::current_exception();
  }
}

std::span<const Token> prompt_of(const Job& job) { return job.reply.transcript().request.prompt; }

std::size_t prompt_size(const Job& job) { return prompt_of(job).size(); }

bool is_scoring(const Job& job) {
  return job.scorer && !job.errand && job.scorer->wants_rows(prompt_of(job));
}

std::span<const Token> reusable(const Job& job) {
  return is_scoring(job) ? prompt_of(job).first(job.scorer->rows_seen()) : job.reply.consumed();
}

bool wants_row(const Job& job) { return !job.errand && !job.reply.finished(); }

// What the job's cache must hold at the end of its prefill.
std::span<const Token> goal(const Job& job) {
  return wants_row(job) ? job.reply.tokens() : job.reply.consumed();
}

std::size_t pending(const Turn& turn) { return goal(*turn.job).size() - turn.cache->tokens.size(); }

bool share_first_row(const Turn& one, const Turn& other) {
  const auto awaits = [](const Turn& turn) {
    return !turn.error && turn.job->first_choice != nullptr && wants_row(*turn.job) &&
           turn.job->reply.transcript().picks.empty();
  };
  return one.job->first_choice == other.job->first_choice && awaits(one) && awaits(other);
}

}  // namespace

Batcher::Batcher(runtime::Runtime& runtime, const EngineOptions& options)
    : caches_(runtime, options.checkpoints),
      prefill_chunk_(options.prefill_chunk),
      idle_cache_bytes_(options.idle_cache_bytes) {}

void Batcher::step(std::span<Turn> turns) {
  for (Cache& cache : caches_.all()) {
    const auto holds = [&](const Turn& turn) { return turn.job->ticket == cache.holder; };
    if (cache.holder != 0 && std::ranges::none_of(turns, holds)) {
      caches_.release(cache);
    }
  }
  std::vector<Turn*> batch;
  counters_.waiting = 0;
  for (Turn& turn : turns) {
    turn.cache = caches_.held_by(turn.job->ticket);
    if (turn.job->cancelled()) {
      turn.error = std::make_exception_ptr(Cancelled());
    }
    if (std::ranges::any_of(batch, [&](Turn* other) { return share_first_row(turn, *other); })) {
      continue;
    }
    attempt(turn, [&] { admit(turn); });
    if (turn.cache != nullptr && !turn.error && !turn.done) {
      batch.push_back(&turn);
    }
  }
  evaluate(batch, turns);
  tidy(turns);
}

// Finds the job a cache, and is all that a job needs which has nothing to evaluate.
void Batcher::admit(Turn& turn) {
  Job& job = *turn.job;
  const bool overwrites = job.errand && job.errand->overwrites;
  if (turn.cache == nullptr) {
    const Claim claim = {.holder = job.ticket,
                         .owner = job.owner,
                         .prefix = reusable(job),
                         .prompt_size = prompt_size(job)};
    turn.cache = overwrites ? caches_.acquire_spare(claim) : caches_.acquire(claim);
    if (turn.cache == nullptr) {
      ++counters_.waiting;
      return;
    }
    if (!job.cached_tokens) {
      job.cached_tokens = std::min(turn.cache->tokens.size(), prompt_size(job));
      counters_.cached_tokens += *job.cached_tokens;
    }
  }
  if (overwrites || pending(turn) == 0) {
    if (job.errand) {
      job.errand->run(caches_, *turn.cache);
    }
    turn.done = true;
  }
}

void Batcher::evaluate(std::span<Turn* const> batch, std::span<Turn> turns) {
  const auto prefills = static_cast<std::size_t>(
      std::ranges::count_if(batch, [](const Turn* turn) { return pending(*turn) > 1; }));
  const std::size_t share =
      std::max<std::size_t>(1, prefill_chunk_ / std::max<std::size_t>(1, prefills));
  std::vector<Turn*> fed;
  std::vector<runtime::Feed> feeds;
  for (Turn* turn : batch) {
    attempt(*turn, [&] {
      plan(*turn, share, std::max<std::size_t>(1, batch.size() - prefills));
      feeds.push_back({turn->cache->index, turn->feed, turn->prompt_rows + turn->rows});
      fed.push_back(turn);
    });
  }
  if (fed.empty()) {
    return;
  }
  try {
    ++counters_.steps;
    caches_.runtime().forward(feeds);
  } catch (...) {
    for (Turn* turn : fed) {
      attempt(*turn, [&] { caches_.recover(*turn->cache); });
    }
    if (fed.size() == 1) {
      fed.front()->error = std::current_exception();
      return;
    }
    // The runtime does not say whose tokens it failed on, so each goes again alone.
    for (Turn* turn : fed) {
      evaluate({&turn, 1}, turns);
    }
    return;
  }
  std::size_t row = 0;
  for (Turn* turn : fed) {
    attempt(*turn, [&] { absorb(*turn, row, turns); });
    row += turn->prompt_rows + turn->rows;
  }
}

void Batcher::plan(Turn& turn, std::size_t most_tokens, std::size_t decoding) {
  Job& job = *turn.job;
  const std::span<const Token> tokens = goal(job);
  const std::size_t start = turn.cache->tokens.size();
  std::size_t end = std::min(start + std::min(most_tokens, tokens.size() - start),
                             caches_.next_checkpoint(start, prompt_size(job)));
  const std::size_t first_scored = is_scoring(job) ? std::max(start, job.scorer->rows_seen()) : end;
  end = std::min(end, first_scored + kMostPromptRows);
  // A checkpoint comes just before a window, so tokens that are replayed go without drafts. Where
  // the text depends on the drafts, they get a step of their own instead.
  const bool may_draft = !caches_.needs_checkpoints() || start + 1 == tokens.size();
  if (!may_draft && end == tokens.size() && wants_row(job) &&
      job.reply.transcript().draft.mode == DraftMode::rejection) {
    --end;
  }
  turn.feed.assign(tokens.begin() + static_cast<std::ptrdiff_t>(start),
                   tokens.begin() + static_cast<std::ptrdiff_t>(end));
  turn.prompt_rows = end - std::min(end, first_scored);
  turn.rows = 0;
  if (end == tokens.size() && wants_row(job)) {
    const std::span<const Token> drafts =
        job.reply.draft(may_draft ? kMostDraftTokens : 0, decoding);
    if (!drafts.empty() && caches_.needs_checkpoints()) {
      caches_.checkpoint(*turn.cache, true);
    }
    turn.feed.insert(turn.feed.end(), drafts.begin(), drafts.end());
    turn.rows = drafts.size() + 1;
    turn.prompt_rows -= std::min<std::size_t>(turn.prompt_rows, 1);
  }
}

void Batcher::absorb(Turn& turn, std::size_t first_row, std::span<Turn> turns) {
  Job& job = *turn.job;
  Cache& cache = *turn.cache;
  const std::size_t checkpoint = caches_.next_checkpoint(cache.tokens.size(), prompt_size(job));
  cache.tokens.insert(cache.tokens.end(), turn.feed.begin(), turn.feed.end());
  job.evaluated_tokens += turn.feed.size();
  counters_.evaluated_tokens += turn.feed.size();
  const std::size_t first_scored = cache.tokens.size() - turn.rows - turn.prompt_rows;
  for (std::size_t row = 0; row < turn.prompt_rows; ++row) {
    job.scorer->add(prompt_of(job), first_scored + row, caches_.runtime().logits(first_row + row));
  }
  if (turn.rows == 0) {
    if (cache.tokens.size() == checkpoint) {
      caches_.checkpoint(cache, false);
    }
    return;
  }
  std::vector<Logits> rows;
  rows.reserve(turn.rows);
  for (std::size_t row = 0; row < turn.rows; ++row) {
    rows.emplace_back(caches_.runtime().logits(first_row + turn.prompt_rows + row));
  }
  for (Turn& other : turns) {
    if (&other != &turn && share_first_row(turn, other)) {
      other.job->cached_tokens = job.cached_tokens;
      attempt(other, [&] { pick(other, rows); });
    }
  }
  pick(turn, rows);
  caches_.shorten(cache, job.reply.consumed().size());
}

void Batcher::pick(Turn& turn, std::span<const Logits> rows) {
  Job& job = *turn.job;
  if (!job.first_row) {
    job.first_row = Job::Clock::now();
  }
  const std::size_t before = job.reply.tokens().size();
  job.reply.step(rows);
  counters_.generated_tokens += job.reply.tokens().size() - before;
  job.last_row = Job::Clock::now();
  turn.done = job.reply.finished();
}

void Batcher::tidy(std::span<Turn> turns) {
  counters_.running = 0;
  for (Turn& turn : turns) {
    if (turn.cache == nullptr) {
      continue;
    }
    if (!turn.done && !turn.error) {
      ++counters_.running;
      continue;
    }
    if (turn.job->reply.finished()) {
      turn.cache->owner.reset();
    }
    caches_.release(*turn.cache);
  }
  caches_.evict(idle_cache_bytes_);
  counters_.idle_cache_bytes = caches_.idle_bytes();
  counters_.evictions = caches_.evictions();
}

}  // namespace nextok::engine
