#include "engine/scheduler/batcher.h"

#include <algorithm>
#include <new>
#include <set>
#include <utility>
#include <vector>

namespace nextok::engine {
namespace {

// A row can be a megabyte, so a prompt that is scored goes in shorter pieces.
constexpr std::size_t kMostPromptRows = 64;

bool is_prefill(const Turn* turn) { return turn->pending() > 1; }

// Requests share a step's prompt tokens evenly, and the prompts of each share its part.
std::size_t prefill_share(const Turn& turn, std::span<Turn* const> batch, std::size_t chunk) {
  std::set<std::uint64_t> requests = {turn.job->request};
  std::size_t siblings = 1;
  for (const Turn* other : batch) {
    if (other != &turn && is_prefill(other)) {
      siblings += other->job->request == turn.job->request ? 1U : 0U;
      requests.insert(other->job->request);
    }
  }
  return std::max<std::size_t>(1, chunk / requests.size() / siblings);
}

}  // namespace

Batcher::Batcher(runtime::Runtime& runtime, const EngineOptions& options)
    : caches_(runtime, {.memory = options.cache_memory,
                        .idle_bytes = options.idle_cache_bytes,
                        .checkpoints = options.checkpoints}),
      parallel_(options.parallel),
      prefill_chunk_(options.prefill_chunk),
      admission_(caches_, counters_) {}

void Batcher::step(std::span<Turn> turns) {
  const std::vector<Turn*> batch = admission_.admit(turns);
  evaluate(batch, turns);
  tidy(batch, turns);
}

void Batcher::evaluate(std::span<Turn* const> batch, std::span<Turn> turns) {
  const auto prefills = static_cast<std::size_t>(std::ranges::count_if(batch, is_prefill));
  std::vector<Turn*> fed;
  for (Turn* turn : batch) {
    turn->attempt([&] {
      plan(*turn, is_prefill(turn) ? prefill_share(*turn, batch, prefill_chunk_) : 1,
           std::max<std::size_t>(1, batch.size() - prefills));
      fed.push_back(turn);
    });
  }
  if (fed.empty()) {
    return;
  }
  std::exception_ptr error;
  bool has_freed = false;
  try {
    make_room(fed);
    forward(fed);
  } catch (const std::bad_alloc&) {
    error = std::current_exception();
    has_freed = caches_.evict_all_idle();
  } catch (...) {
    error = std::current_exception();
  }
  if (error) {
    for (Turn* turn : fed) {
      turn->attempt([&] { caches_.recover(*turn->cache); });
    }
    if (fed.size() == 1 && !has_freed) {
      fed.front()->error = error;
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
    turn->attempt([&] { absorb(*turn, row, turns); });
    row += turn->prompt_rows + turn->rows;
  }
}

// Admission has only guessed which pages will be shared. Where it was wrong, the youngest waits.
void Batcher::make_room(std::vector<Turn*>& fed) {
  const std::optional<PageLedger>& ledger = caches_.ledger();
  while (ledger) {
    std::size_t growth = 0;
    for (const Turn* turn : fed) {
      growth += ledger->growth(turn->cache->pages, turn->feed.size());
    }
    caches_.make_room(growth);
    if (fed.size() == 1 || caches_.bytes() + growth <= caches_.limits().memory) {
      return;
    }
    const auto youngest =
        std::ranges::max_element(fed, {}, [](const Turn* turn) { return turn->job->ticket; });
    caches_.release(*std::exchange((*youngest)->cache, nullptr));
    fed.erase(youngest);
  }
}

void Batcher::forward(std::span<Turn* const> fed) {
  std::vector<runtime::Feed> feeds;
  for (const Turn* turn : fed) {
    feeds.push_back({turn->cache->index, turn->feed, turn->prompt_rows + turn->rows});
  }
  ++counters_.steps;
  caches_.runtime().forward(feeds);
}

void Batcher::plan(Turn& turn, std::size_t most_tokens, std::size_t decoding) {
  Job& job = *turn.job;
  const std::span<const Token> tokens = job.goal();
  const std::size_t start = turn.cache->tokens.size();
  std::size_t end = std::min(start + std::min(most_tokens, tokens.size() - start),
                             caches_.next_checkpoint(start, job.prompt().size()));
  const std::size_t first_scored =
      job.is_scoring() ? std::max(start, job.scorer->rows_seen()) : end;
  end = std::min(end, first_scored + kMostPromptRows);
  // A checkpoint comes just before a window, so tokens that are replayed go without drafts. Where
  // the text depends on the drafts, they get a step of their own instead.
  const bool may_draft = !caches_.needs_checkpoints() || start + 1 == tokens.size();
  if (!may_draft && end == tokens.size() && job.wants_row() &&
      job.reply.transcript().draft.mode == DraftMode::rejection) {
    --end;
  }
  turn.feed.assign(tokens.begin() + static_cast<std::ptrdiff_t>(start),
                   tokens.begin() + static_cast<std::ptrdiff_t>(end));
  turn.prompt_rows = end - std::min(end, first_scored);
  turn.rows = 0;
  if (end == tokens.size() && job.wants_row()) {
    const std::span<const Token> drafts =
        job.reply.draft(may_draft ? kMaxDraftTokens : 0, decoding);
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
  const std::size_t checkpoint = caches_.next_checkpoint(cache.tokens.size(), job.prompt().size());
  caches_.append(cache, turn.feed);
  job.evaluated_tokens += turn.feed.size();
  counters_.evaluated_tokens += turn.feed.size();
  const std::size_t first_scored = cache.tokens.size() - turn.rows - turn.prompt_rows;
  for (std::size_t row = 0; row < turn.prompt_rows; ++row) {
    job.scorer->add(job.prompt(), first_scored + row, caches_.runtime().logits(first_row + row));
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
  // A mask can cost as much as a pass, and the other requests wait for all picks of a step.
  std::size_t room = job.reply.setup().constraints ? parallel_ - 1 : turns.size();
  for (Turn& other : turns) {
    if (room != 0 && &other != &turn && turn.shares_first_row(other)) {
      --room;
      other.job->cached_tokens = job.cached_tokens;
      other.attempt([&] { pick(other, rows); });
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

void Batcher::tidy(std::span<Turn* const> batch, std::span<Turn> turns) {
  const auto goes_on = [](const Turn& turn) { return !turn.done && !turn.error; };
  for (Turn& turn : turns) {
    if (goes_on(turn) || turn.cache == nullptr) {
      continue;
    }
    const bool has_finished = turn.job->reply.finished();
    if (has_finished) {
      turn.cache->owner.reset();
    }
    caches_.recover(*turn.cache);
    caches_.release(*turn.cache);
    caches_.merge_duplicates(*turn.cache);
    const CacheScope& scope = turn.job->scope();
    if (has_finished && scope.only_for && !turn.has_stalled_sibling &&
        std::ranges::none_of(turns, [&](const Turn& other) {
          return goes_on(other) && other.job->scope() == scope;
        })) {
      caches_.forget(scope);
    }
  }
  caches_.make_room(0);
  caches_.limit_idle(false);
  counters_.running = static_cast<std::size_t>(
      std::ranges::count_if(batch, [&](const Turn* turn) { return goes_on(*turn); }));
  counters_.waiting =
      static_cast<std::size_t>(std::ranges::count_if(turns, goes_on)) - counters_.running;
  counters_.cache_bytes = caches_.bytes();
  counters_.idle_cache_bytes = caches_.idle_bytes();
  counters_.evictions = caches_.evictions();
}

}  // namespace nextok::engine
