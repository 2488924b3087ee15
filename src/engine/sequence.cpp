#include "nextok/engine/sequence.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "engine/core.h"
#include "engine/snapshot/snapshot.h"
#include "engine/snapshot/snapshot_file.h"

namespace nextok {

using engine::Job;
using engine::Transcript;

struct Sequence::State {
  explicit State(std::shared_ptr<engine::Core> shared) : core(std::move(shared)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    job.reset();
    core->scheduler.wake();
  }

  // Locks the sequence for one call. The mutex is recursive so that a call from a callback of run()
  // is refused, and does not deadlock.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> begin_call() {
    std::unique_lock lock(mutex);
    if (streaming) {
      throw InputError("a callback of run() may call only cancel() on its own sequence");
    }
    cancelled = false;
    return lock;
  }

  [[nodiscard]] Job& current_job() const {
    if (!job) {
      throw InputError("the sequence has no prompt: feed or restore it first");
    }
    return *job;
  }

  // How many picks the caller has been given. The scheduler may be ahead of that.
  [[nodiscard]] std::size_t handed_out() const {
    return current_job().reply.transcript().picks.size() - current_job().ready.size();
  }

  // A new job with the options of `like`. The transcript's picks count as handed out.
  [[nodiscard]] std::unique_ptr<Job> continue_from(Transcript transcript, const Job& like) {
    const engine::ReplySetup& setup = like.reply.setup();
    auto made = core->make_job(std::move(transcript), setup.constraints, setup.keep_rows, owner);
    made->reply.take_steps();
    made->cancel = like.cancel;
    *made->reply.setup().scope = like.scope();
    made->sequence_cancel = &cancelled;
    return made;
  }

  void run_operation(Job& target, engine::CacheOperation operation) const {
    target.operation = std::move(operation);
    try {
      engine::advance(core->scheduler, target);
    } catch (...) {
      target.operation.reset();
      throw;
    }
    target.operation.reset();
  }

  [[nodiscard]] engine::SnapshotOrigin origin() const {
    return {.fingerprint = core->fingerprint(), .runtime = core->info.runtime, .kv = core->info.kv};
  }

  // The bytes of a snapshot, which are written on the caller's thread, while the scheduler goes on.
  [[nodiscard]] base::ByteStream freeze();
  void restore(std::span<const std::byte> bytes, const ConstraintMaker& constraints,
               const RestoreOptions& options);
  // False if the snapshot's tokens have to be evaluated again.
  bool load_cache(Job& target, engine::Snapshot& snapshot) const;

  std::shared_ptr<engine::Core> core;
  engine::Owner owner = engine::new_owner();
  std::recursive_mutex mutex;
  bool streaming = false;
  std::atomic<bool> cancelled = false;
  std::unique_ptr<Job> job;
};

base::ByteStream Sequence::State::freeze() {
  const auto call = begin_call();
  current_job().reply.drop_held();
  engine::Snapshot snapshot = {.transcript = current_job().reply.transcript(),
                               .handed_out = handed_out(),
                               .had_constraints = job->reply.setup().constraints != nullptr};
  base::ByteStream frozen;
  run_operation(*job, {.run = [&](engine::SlotPool& slots, engine::Slot& slot) {
    frozen = slots.runtime().freeze(slot.index);
    snapshot.checkpoints = slot.checkpoints;
  }});
  std::erase_if(snapshot.checkpoints, std::mem_fn(&engine::Checkpoint::before_drafts));
  return engine::write_snapshot(snapshot, std::move(frozen), origin());
}

bool Sequence::State::load_cache(Job& target, engine::Snapshot& snapshot) const {
  const std::span<const Token> computed = target.reply.computed_tokens();
  bool is_stale = false;
  target.cached_tokens = std::min(target.prompt().size(), computed.size());
  run_operation(target,
                {.overwrites = true, .run = [&](engine::SlotPool& slots, engine::Slot& slot) {
                   try {
                     slots.load(slot, target.slot_request(computed), snapshot.cache,
                                std::move(snapshot.checkpoints));
                   } catch (const runtime::StaleState&) {
                     is_stale = true;
                   }
                 }});
  if (is_stale) {
    target.cached_tokens.reset();
  }
  return !is_stale;
}

void Sequence::State::restore(std::span<const std::byte> bytes, const ConstraintMaker& constraints,
                              const RestoreOptions& options) {
  engine::Snapshot snapshot = engine::read_snapshot(bytes, origin());
  Transcript& transcript = snapshot.transcript;
  transcript.request.vocabulary = core->parts.vocabulary;
  if (snapshot.version == 1) {
    engine::upgrade_from_version_1(transcript);
  }
  const bool lacks_head =
      transcript.draft.source == DraftSource::mtp && !core->parts.runtime->has_draft_head();
  const bool lacks_drafter =
      lacks_head || (transcript.draft.source == DraftSource::model && !core->draft_model);
  const bool text_would_change = lacks_drafter && transcript.draft.mode == DraftMode::rejection;
  if (lacks_drafter) {
    transcript.draft.source = DraftSource::none;
  }
  auto restored = core->make_job(std::move(transcript), constraints, false, owner);
  if (text_would_change && !restored->reply.finished()) {
    throw InputError(
        fmt::format("its reply needs a draft {} for rejection, and this engine has none",
                    lacks_head ? "head" : "model"));
  }
  if (snapshot.had_constraints && !constraints && !restored->reply.finished()) {
    throw InputError("its reply has constraints, and restore() was given none");
  }
  std::vector<Step> steps = restored->reply.take_steps();
  std::move(steps.begin() + static_cast<std::ptrdiff_t>(snapshot.handed_out), steps.end(),
            std::back_inserter(restored->ready));
  const std::span<const Token> computed = restored->reply.computed_tokens();
  if (!snapshot.checkpoints.empty() && snapshot.checkpoints.back().length > computed.size()) {
    throw InputError("it has a checkpoint past its tokens");
  }
  restored->set_cancel_and_scope({.cancel = options.cancel, .cache_scope = options.cache_scope});
  restored->sequence_cancel = &cancelled;
  if (snapshot.from_another_runtime || !load_cache(*restored, snapshot)) {
    // Its cache is of no use here, so an empty operation has the tokens evaluated again.
    run_operation(*restored, {.run = [](engine::SlotPool& /*slots*/, engine::Slot& /*slot*/) {}});
  }
  job = std::move(restored);
}

Sequence Engine::sequence() const { return Sequence(std::make_unique<Sequence::State>(core_)); }

Sequence::Sequence(std::unique_ptr<State> state) : state_(std::move(state)) {}
Sequence::Sequence(Sequence&& other) noexcept = default;
Sequence& Sequence::operator=(Sequence&& other) noexcept = default;
Sequence::~Sequence() = default;

void Sequence::feed(const Request& request) {
  State& state = *state_;
  const auto call = state.begin_call();
  auto scorer = state.core->scorer_for(request);
  state.job = state.core->make_job(state.core->transcript_of(request), request.constraints,
                                   request.keep_rows, state.owner);
  state.job->scorer = std::move(scorer);
  state.job->set_cancel_and_scope(request);
  state.job->sequence_cancel = &state.cancelled;
  engine::advance(state.core->scheduler, *state.job);
}

std::optional<Step> Sequence::next() {
  const auto call = state_->begin_call();
  Job& job = state_->current_job();
  if (job.cancelled()) {
    throw Cancelled();
  }
  if (job.ready.empty() && !job.reply.finished()) {
    engine::advance(state_->core->scheduler, job);
  }
  if (job.ready.empty()) {
    return std::nullopt;
  }
  std::optional<Step> step = std::move(job.ready.front());
  job.ready.pop_front();
  return step;
}

Reply Sequence::run(const StepCallback& on_step) {
  const auto call = state_->begin_call();
  Job* const job = &state_->current_job();
  state_->streaming = true;
  try {
    engine::stream_steps(state_->core->scheduler, {&job, 1}, engine::without_index(on_step));
  } catch (...) {
    state_->streaming = false;
    throw;
  }
  state_->streaming = false;
  return engine::finish_reply(*job);
}

Reply Sequence::finish() {
  const auto call = state_->begin_call();
  return engine::finish_reply(state_->current_job());
}

std::vector<Token> Sequence::tokens() const {
  const auto call = state_->begin_call();
  if (!state_->job) {
    return {};
  }
  const Transcript& transcript = state_->job->reply.transcript();
  std::vector<Token> tokens = transcript.request.prompt;
  for (const Picked& picked : std::span(transcript.picks).first(state_->handed_out())) {
    if (!picked.ends) {
      tokens.push_back(picked.token);
    }
  }
  return tokens;
}

void Sequence::trim(std::size_t length) {
  State& state = *state_;
  const auto call = state.begin_call();
  Job& job = state.current_job();
  Transcript transcript = job.reply.transcript();
  DecodeRequest& request = transcript.request;
  const std::size_t handed_out = state.handed_out();
  const bool has_end = handed_out != 0 && transcript.picks[handed_out - 1].ends;
  const std::size_t size = request.prompt.size() + handed_out - (has_end ? 1 : 0);
  if (length < 1 || length > size) {
    throw InputError(fmt::format("trim needs a length from 1 to {}, not {}", size, length));
  }
  if (length >= request.prompt.size()) {
    job.ready.clear();
    job.reply.truncate(length - request.prompt.size());
    return;
  }
  // The cut is inside the prompt. That now ends with a whole token, so healing replays nothing.
  request.prompt.resize(length);
  request.replay =
      request.settings.token_healing ? std::optional(std::vector<Token>()) : std::nullopt;
  request.region.reset();
  request.starts_text = false;
  transcript.prompt_tokens = length;
  transcript.picks.clear();
  transcript.ended_early = false;
  state.job = state.continue_from(std::move(transcript), job);
}

Sequence Sequence::fork(std::optional<std::uint32_t> choice) const {
  const auto call = state_->begin_call();
  auto copy = std::make_unique<State>(state_->core);
  if (const Job* job = state_->job.get()) {
    Transcript transcript = job->reply.transcript();
    const bool diverges = choice && *choice != transcript.request.choice;
    if (diverges) {
      transcript.request.choice = *choice;
      transcript.picks.resize(state_->handed_out());
    }
    copy->job = copy->continue_from(std::move(transcript), *job);
    if (!diverges) {
      copy->job->ready = job->ready;
    }
  }
  return Sequence(std::move(copy));
}

void Sequence::cancel() { state_->cancelled = true; }

std::size_t Sequence::snapshot_size() const { return state_->freeze().size; }

std::vector<std::byte> Sequence::save() const { return base::collect(state_->freeze()); }

void Sequence::save(const std::filesystem::path& file) const {
  engine::write_atomically(file, state_->freeze());
}

void Sequence::restore(std::span<const std::byte> snapshot, const ConstraintMaker& constraints,
                       const RestoreOptions& options) {
  const auto call = state_->begin_call();
  try {
    state_->restore(snapshot, constraints, options);
  } catch (const InputError& error) {
    throw SnapshotError(fmt::format("cannot restore the snapshot: {}", error.what()));
  }
}

void Sequence::restore(const std::filesystem::path& file, const ConstraintMaker& constraints,
                       const RestoreOptions& options) {
  const auto call = state_->begin_call();
  try {
    state_->restore(engine::read_snapshot_file(file, state_->origin()).bytes(), constraints,
                    options);
  } catch (const InputError& error) {
    throw SnapshotError(fmt::format("cannot restore {}: {}", file.string(), error.what()));
  }
}

}  // namespace nextok
