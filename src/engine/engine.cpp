#include "nextok/engine/engine.h"

#include <utility>

#include "engine/core.h"
#include "engine/scheduler/reply_group.h"

namespace nextok {

Engine::Engine(std::shared_ptr<engine::Core> core) : core_(std::move(core)) {}

const EngineInfo& Engine::info() const { return core_->info; }

std::optional<std::string> Engine::system_fingerprint(const std::atomic<bool>* cancel) const {
  return core_->system_fingerprint(cancel);
}

const Vocabulary& Engine::vocabulary() const { return core_->parts.vocabulary; }

EngineCounters Engine::counters() const { return core_->scheduler.counters(); }

std::vector<Token> Engine::tokenize(std::string_view text, TokenizeOptions options) const {
  return core_->parts.tokenize(text, options);
}

const SamplingSettings& Engine::defaults() const { return core_->parts.defaults; }

Request Engine::request(std::string_view text, TokenizeOptions options) const {
  return {.prompt = tokenize(text, options), .sampling = defaults()};
}

Reply Engine::prefill(const Request& request) const {
  validate(request.settings);
  engine::Transcript transcript = core_->transcript_of(request);
  // Only now, since where keep_end cuts depends on the reply that is to follow.
  transcript.request.settings.max_tokens = transcript.request.settings.min_tokens = 0;
  const auto owned = core_->make_job(std::move(transcript), {}, false, engine::new_owner());
  engine::Job* const job = owned.get();
  job->set_cancel_and_scope(request);
  job->scorer = core_->scorer_for(request);
  engine::stream_steps(core_->scheduler, {&job, 1}, {});
  return engine::finish_reply(*job);
}

Reply Engine::generate(const Request& request, const StepCallback& on_step) const {
  return std::move(generate(request, 1, on_step).front());
}

std::vector<Reply> Engine::generate(const Request& request, std::size_t choices,
                                    const StepCallback& on_step) const {
  return engine::ReplyGroup(*this, {&request, 1}, choices).run(engine::without_index(on_step));
}

}  // namespace nextok
