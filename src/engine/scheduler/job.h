#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "engine/reply/reply_state.h"
#include "engine/scheduler/caches.h"
#include "engine/scheduler/prompt_scorer.h"

namespace nextok::engine {

// Work on a job's cache that takes the place of decoding.
struct Errand {
  bool overwrites = false;  // Any cache will do. Otherwise it first gets the reply's tokens.
  std::function<void(Caches& caches, Cache& cache)> run;
};

// One reply, as the decoder and its caller share it.
struct Job {
  using Clock = std::chrono::steady_clock;

  Job(Transcript transcript, ReplySetup setup, Owner sequence)
      : reply(std::move(transcript), std::move(setup)), owner(std::move(sequence)) {}

  // Takes what the scheduler needs of a request.
  void adopt(const Request& given) {
    cancel = given.cancel;
    *reply.setup().scope = {given.cache_scope, given.cache_prompt ? nullptr : new_owner()};
  }

  [[nodiscard]] const CacheScope& scope() const { return *reply.setup().scope; }

  [[nodiscard]] Claim claim(std::span<const Token> prefix) const {
    return {.holder = ticket,
            .owner = owner,
            .scope = scope(),
            .prefix = prefix,
            .prompt_size = prompt().size(),
            .is_typed = reply.transcript().request.settings.token_healing,
            .is_later_choice = first_choice != nullptr && first_choice != this};
  }

  [[nodiscard]] std::span<const Token> prompt() const { return reply.transcript().request.prompt; }
  [[nodiscard]] bool wants_row() const { return !errand && !reply.finished(); }
  [[nodiscard]] bool overwrites() const { return errand && errand->overwrites; }
  [[nodiscard]] bool is_scoring() const {
    return scorer && !errand && scorer->wants_rows(prompt());
  }

  // The most that it may take from a cache.
  [[nodiscard]] std::span<const Token> reusable() const {
    return is_scoring() ? prompt().first(scorer->rows_seen()) : reply.consumed();
  }

  // What its cache must hold at the end of its prefill.
  [[nodiscard]] std::span<const Token> goal() const {
    return wants_row() ? reply.tokens() : reply.consumed();
  }

  [[nodiscard]] bool cancelled() const {
    return (cancel != nullptr && cancel->load()) || (cancel_call != nullptr && cancel_call->load());
  }

  [[nodiscard]] PromptLogprobs prompt_logprobs() const {
    return scorer ? PromptLogprobs(scorer, &scorer->scores()) : nullptr;
  }

  // The decoder's while the job is submitted, and the caller's otherwise.
  ReplyState reply;
  std::optional<std::size_t> cached_tokens;
  std::size_t evaluated_tokens = 0;
  Clock::time_point start = Clock::now();
  std::optional<Clock::time_point> first_row;
  Clock::time_point last_row;
  Cache* cache = nullptr;    // It holds this only while the cache's holder is its ticket.
  bool is_new = true;        // It has not yet been offered a place in a step.
  std::exception_ptr fatal;  // Memory ran out with steps undelivered, so it cannot go on.

  // These change only while it is not submitted.
  Owner owner;
  const std::atomic<bool>* cancel = nullptr;       // The request's.
  const std::atomic<bool>* cancel_call = nullptr;  // The sequence's.
  const Job* first_choice = nullptr;  // Jobs that share it take their first token from one row.
  std::shared_ptr<PromptScorer> scorer;
  std::optional<Errand> errand;
  std::size_t most_ready = 1;  // It waits while it has this many steps ready.
  std::uint64_t ticket = 0;    // Names the job in one submission.
  std::uint64_t request = 0;   // The first ticket of that submission.

  // Under the decoder's mutex while the job is submitted.
  std::deque<Step> ready;
  std::exception_ptr error;
  bool done = false;
  bool in_step = false;
  bool leaving = false;
};

}  // namespace nextok::engine
