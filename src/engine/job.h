#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "engine/caches.h"
#include "engine/prompt_scorer.h"
#include "engine/reply_state.h"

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
  void adopt(const Request& request) {
    cancel = request.cancel;
    cache_scope = request.cache_scope;
    cache_prompt = request.cache_prompt;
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

  // These change only while it is not submitted.
  Owner owner;
  std::string cache_scope;
  bool cache_prompt = true;
  const std::atomic<bool>* cancel = nullptr;       // The request's.
  const std::atomic<bool>* cancel_call = nullptr;  // The sequence's.
  const Job* first_choice = nullptr;  // Jobs that share it take their first token from one row.
  std::shared_ptr<PromptScorer> scorer;
  std::optional<Errand> errand;
  std::size_t most_ready = 1;  // It waits while it has this many steps ready.
  std::uint64_t ticket = 0;    // Names one submission.

  // Under the decoder's mutex while the job is submitted.
  std::deque<Step> ready;
  std::exception_ptr error;
  bool done = false;
  bool in_step = false;
  bool leaving = false;
};

}  // namespace nextok::engine
