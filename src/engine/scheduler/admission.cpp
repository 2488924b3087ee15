#include "engine/scheduler/admission.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "nextok/error.h"

namespace nextok::engine {
namespace {

// Swapping copies a whole cache, so requests keep their places for long enough to be worth that.
constexpr std::size_t kStepsBetweenSwaps = 64;

// Each request's first turn, then each one's second, and so on.
std::vector<Turn*> deal(std::span<const std::vector<Turn*>> requests) {
  std::vector<Turn*> dealt;
  for (std::size_t round = 0, before = SIZE_MAX; before != dealt.size(); ++round) {
    before = dealt.size();
    for (const std::vector<Turn*>& turns : requests) {
      if (round < turns.size()) {
        dealt.push_back(turns[round]);
      }
    }
  }
  return dealt;
}

// How much of the job's prefix the other will hold, if the job may reuse that.
std::size_t prefix_in(const Job& job, const Job& other) {
  return job.scope() == other.scope() ? shared_length(job.reusable(), other.goal()) : 0;
}

// The pages that a turn has in common with the others now, or that it has yet to fork from them.
// `seen` has their pages.
std::size_t shared_pages(const PageLedger& ledger, const Turn& turn,
                         std::span<const Turn* const> others, const PageLedger::PageSet& seen) {
  std::size_t shared = turn.cache != nullptr ? ledger.count_in(turn.cache->pages, seen) : 0;
  if (turn.job->overwrites() || (turn.cache != nullptr && turn.pending() <= 1)) {
    return shared;
  }
  const std::size_t own = turn.cache != nullptr ? turn.cache->tokens.size() : 0;
  for (const Turn* other : others) {
    if (const std::size_t prefix = prefix_in(*turn.job, *other->job); prefix > own) {
      shared = std::max(shared, prefix / ledger.paging().tokens);
    }
  }
  return shared;
}

}  // namespace

Admission::Admission(Caches& caches, EngineCounters& counters)
    : caches_(&caches),
      counters_(&counters),
      places_(caches.runtime().sequences()),
      queue_(places_, caches.ledger() ? 1 : kStepsBetweenSwaps) {}

std::vector<Turn*> Admission::admit(std::span<Turn> turns) {
  std::vector<Candidates> requests = candidates_of(turns);
  if (caches_->ledger()) {
    fit_in_memory(requests);
  }
  const std::vector<Turn*> order = fair_order(requests);
  release_all_but(order, turns);
  std::vector<Turn*> batch;
  for (auto next = order.begin(); next != order.end() && batch.size() < places_; ++next) {
    Turn& turn = **next;
    Job& job = *turn.job;
    job.is_new = false;
    // Prompts that arrive together often start alike. One evaluates that, and the others fork it.
    const auto leads = [&](const Turn* other) {
      const std::size_t page = caches_->ledger()->paging().tokens;
      return other->pending() >= page && !other->job->is_scoring() &&
             prefix_in(job, *other->job) >= other->cache->tokens.size() + page;
    };
    if (caches_->ledger() && !caches_->needs_checkpoints() && !job.errand &&
        (turn.cache == nullptr || turn.pending() > 1) && std::ranges::any_of(batch, leads)) {
      continue;
    }
    turn.attempt([&] { give_cache(turn, {next + 1, order.end()}); });
    if (turn.cache != nullptr && !turn.error && !turn.done) {
      batch.push_back(&turn);
    }
  }
  return batch;
}

std::vector<Admission::Candidates> Admission::candidates_of(std::span<Turn> turns) const {
  std::vector<Candidates> requests;
  for (Turn& turn : turns) {
    Job& job = *turn.job;
    turn.cache = job.cache != nullptr && job.cache->holder == job.ticket ? job.cache : nullptr;
    if (job.cancelled()) {
      turn.error = std::make_exception_ptr(Cancelled());
      continue;
    }
    if (requests.empty() || requests.back().front()->job->request != job.request) {
      requests.emplace_back();
    }
    Candidates& chosen = requests.back();
    if (chosen.size() < places_ &&
        std::ranges::none_of(chosen, [&](Turn* other) { return turn.shares_first_row(*other); })) {
      chosen.push_back(&turn);
    }
  }
  return requests;
}

// Leaves out the turns whose caches do not fit beside those of older requests. A reply's length is
// unknown, so nothing is set aside for it: when it grows, a younger one loses its cache and waits.
void Admission::fit_in_memory(std::vector<Candidates>& requests) {
  const PageLedger& ledger = *caches_->ledger();
  const std::size_t capacity = caches_->limits().memory / ledger.paging().bytes;
  const auto pages_of = [&](const Job& job) {
    const DraftOptions& draft = job.reply.transcript().draft;
    const bool drafts = job.wants_row() && draft.source != DraftSource::none;
    return ledger.pages_for(job.goal().size() + (drafts ? draft.tokens : 0));
  };
  const std::vector<Turn*> oldest_first = deal(requests);
  std::size_t unshared = 0;
  for (const Turn* turn : oldest_first) {
    unshared += pages_of(*turn->job);
  }
  if (unshared <= capacity) {
    return;
  }
  std::vector<const Turn*> fitting;
  PageLedger::PageSet seen;
  std::size_t used = 0;
  for (const Turn* turn : oldest_first) {
    if (const std::size_t needed =
            pages_of(*turn->job) - shared_pages(ledger, *turn, fitting, seen);
        fitting.empty() || used + needed <= capacity) {
      used += needed;
      fitting.push_back(turn);
      if (turn->cache != nullptr) {
        ledger.add_to(turn->cache->pages, seen);
      }
    }
  }
  for (Candidates& turns : requests) {
    std::erase_if(turns, [&](const Turn* turn) { return std::ranges::count(fitting, turn) == 0; });
  }
  std::erase_if(requests, [](const Candidates& turns) { return turns.empty(); });
}

std::vector<Turn*> Admission::fair_order(std::span<const Candidates> requests) {
  std::vector<FairQueue::Entry> entries;
  entries.reserve(requests.size());
  for (const Candidates& turns : requests) {
    const Job& job = *turns.front()->job;
    entries.push_back({job.request, job.is_new && job.ticket == job.request});
  }
  std::vector<Candidates> queued;
  for (const std::size_t index : queue_.order(entries)) {
    queued.push_back(requests[index]);
  }
  return deal(queued);
}

void Admission::release_all_but(std::span<Turn* const> kept, std::span<Turn> turns) {
  std::vector<std::uint64_t> tickets(kept.size());
  std::ranges::transform(kept, tickets.begin(), [](const Turn* turn) { return turn->job->ticket; });
  std::ranges::sort(tickets);
  const auto is_kept = [&](std::uint64_t ticket) {
    return std::ranges::binary_search(tickets, ticket);
  };
  for (Cache& cache : caches_->all()) {
    if (cache.holder != 0 && !is_kept(cache.holder)) {
      caches_->release(cache);
    }
  }
  for (Turn& turn : turns) {
    turn.cache = turn.cache != nullptr && turn.cache->holder != 0 ? turn.cache : nullptr;
  }
  std::erase_if(swapped_, [&](const auto& entry) { return !is_kept(entry.first); });
}

void Admission::give_cache(Turn& turn, std::span<Turn* const> later) {
  Job& job = *turn.job;
  const Claim claim = job.claim(job.reusable());
  const std::size_t before = turn.cache != nullptr ? turn.cache->tokens.size() : 0;
  if (turn.cache == nullptr) {
    if (!caches_->ledger() && std::ranges::count(caches_->all(), 0U, &Cache::holder) == 0) {
      swap_out(later);
    }
    const auto swapped = swapped_.find(job.ticket);
    turn.cache = job.cache = job.overwrites() || swapped != swapped_.end()
                                 ? caches_->acquire_spare(claim)
                                 : caches_->acquire(claim);
    if (turn.cache == nullptr) {
      return;
    }
    if (swapped != swapped_.end()) {
      Swapped own = std::move(swapped_.extract(swapped).mapped());
      caches_->load(*turn.cache, job.claim(own.tokens), own.state, std::move(own.checkpoints));
    }
    if (!job.cached_tokens) {
      job.cached_tokens = std::min(turn.cache->tokens.size(), job.prompt().size());
      counters_->cached_tokens += *job.cached_tokens;
    }
  } else if (caches_->ledger() && turn.pending() > 1) {
    caches_->catch_up(*turn.cache, claim);
    const std::size_t prompt = job.prompt().size();
    const std::size_t cached = job.cached_tokens.value_or(0);
    const std::size_t reached = std::min(turn.cache->tokens.size(), prompt);
    const std::size_t gained = std::min(reached - std::min(reached, before), prompt - cached);
    job.cached_tokens = cached + gained;
    counters_->cached_tokens += gained;
  }
  if (job.overwrites() || turn.pending() == 0) {
    if (job.errand) {
      job.errand->run(*caches_, *turn.cache);
    }
    turn.done = true;
  }
}

// Frees the cache of the last of these turns that has one, if a copy of it fits in memory.
void Admission::swap_out(std::span<Turn* const> turns) {
  std::size_t room = caches_->limits().memory;
  for (const auto& [ticket, swapped] : swapped_) {
    room -= std::min(room, swapped.state.size());
  }
  for (Turn* last : std::views::reverse(turns)) {
    Turn& turn = *last;
    if (turn.cache != nullptr && caches_->runtime().cache_bytes(turn.cache->index) <= room) {
      swapped_.emplace(turn.job->ticket, Swapped{caches_->runtime().save(turn.cache->index),
                                                 turn.cache->tokens, turn.cache->checkpoints});
      caches_->release(*std::exchange(turn.cache, nullptr));
      return;
    }
  }
}

}  // namespace nextok::engine
