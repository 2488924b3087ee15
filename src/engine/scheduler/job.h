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

#include "engine/reply/prompt_scorer.h"
#include "engine/reply/reply_state.h"
#include "engine/scheduler/slot_pool.h"

namespace nextok::engine {

// Something that the scheduler thread does to a job's slot in place of decoding, such as saving or
// loading it for a snapshot.
struct CacheOperation {
  // Unless this is set, the job's tokens are evaluated into the slot before `run` is called.
  bool overwrites = false;
  std::function<void(SlotPool& slots, Slot& slot)> run;
};

// The unit of scheduling: one reply, that is, one choice of one prompt. Its caller owns it, and
// lends it to the scheduler with a Submission.
struct Job {
  using Clock = std::chrono::steady_clock;

  Job(Transcript transcript, ReplySetup setup, Owner sequence)
      : reply(std::move(transcript), std::move(setup)), owner(std::move(sequence)) {}

  void set_cancel_and_scope(const Request& request) {
    cancel = request.cancel;
    *reply.setup().scope = {request.cache_scope, request.cache_prompt ? nullptr : new_owner()};
  }

  [[nodiscard]] const CacheScope& scope() const { return *reply.setup().scope; }
  [[nodiscard]] std::span<const Token> prompt() const { return reply.transcript().request.prompt; }
  [[nodiscard]] bool needs_pick() const { return !operation && !reply.finished(); }
  [[nodiscard]] bool overwrites_slot() const { return operation && operation->overwrites; }
  [[nodiscard]] bool is_scoring() const {
    return scorer && !operation && scorer->needs_rows(prompt());
  }

  // The most that it may take from the prefix cache. A slot keeps no logits, so a token whose
  // logits are needed must be evaluated again.
  [[nodiscard]] std::span<const Token> reusable_prefix() const {
    return is_scoring() ? prompt().first(scorer->rows_seen()) : reply.computed_tokens();
  }

  // How much of that prefix the other job's slot will come to hold, if this job may reuse it.
  [[nodiscard]] std::size_t reusable_from(const Job& other) const {
    return scope() == other.scope() ? common_prefix_length(reusable_prefix(), other.target_tokens())
                                    : 0;
  }

  // What its slot must hold before it can pick, or run its operation.
  [[nodiscard]] std::span<const Token> target_tokens() const {
    return needs_pick() ? reply.tokens() : reply.computed_tokens();
  }

  [[nodiscard]] SlotRequest slot_request(std::span<const Token> prefix) const {
    return {.job_id = id,
            .owner = owner,
            .scope = scope(),
            .prefix = prefix,
            .prompt_size = prompt().size(),
            .is_being_typed = reply.transcript().request.settings.token_healing,
            .is_later_choice = first_choice != nullptr && first_choice != this};
  }

  [[nodiscard]] bool cancelled() const {
    return (cancel != nullptr && cancel->load()) ||
           (sequence_cancel != nullptr && sequence_cancel->load());
  }

  [[nodiscard]] PromptLogprobs prompt_logprobs() const {
    return scorer ? PromptLogprobs(scorer, &scorer->scores()) : nullptr;
  }

  // The scheduler thread's while the job is submitted, and the caller's otherwise.
  ReplyState reply;
  std::optional<std::size_t> cached_tokens;  // Unset until it has had a slot.
  std::size_t evaluated_tokens = 0;
  Clock::time_point start = Clock::now();
  std::optional<Clock::time_point> last_pass;
  std::optional<Clock::time_point> first_pick;
  Clock::time_point last_pick;
  Slot* slot = nullptr;            // Its last slot, which is still its own if Slot::job_id is `id`.
  bool is_new = true;              // Admission has never reached it.
  std::exception_ptr fatal_error;  // Steps were lost for lack of memory, so it cannot go on.

  // These change only while it is not submitted.
  Owner owner;
  const std::atomic<bool>* cancel = nullptr;           // Request::cancel.
  const std::atomic<bool>* sequence_cancel = nullptr;  // Set by Sequence::cancel().
  const Job* first_choice =
      nullptr;  // The same for all choices of a prompt, which share a prefill.
  std::shared_ptr<PromptScorer> scorer;
  std::optional<CacheOperation> operation;
  std::size_t max_ready = 1;     // With this many steps in `ready`, it is stalled.
  std::uint64_t id = 0;          // New for each submission. A later job has a higher one.
  std::uint64_t request_id = 0;  // The id of the submission's first job.

  // Guarded by the scheduler's mutex while the job is submitted.
  std::deque<Step> ready;  // The steps that the caller has not taken yet.
  std::exception_ptr error;
  bool done = false;
  bool in_step = false;
  bool is_withdrawn = false;
};

}  // namespace nextok::engine
