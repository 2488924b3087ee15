#include "session.h"

#include <utility>

namespace nextok::c {
namespace {

thread_local const Session::CallGuard* innermost_call = nullptr;

}  // namespace

Session::CallGuard::CallGuard(std::shared_ptr<Session> session, bool is_load)
    : session_(std::move(session)), outer_(innermost_call) {
  if (!session_) {
    throw NotLoaded();
  }
  const std::scoped_lock lock(session_->mutex_);
  if (!is_load && (session_->unloaded_ || !session_->engine_)) {
    throw NotLoaded();
  }
  ++session_->calls_;
  innermost_call = this;
}

Session::CallGuard::~CallGuard() {
  innermost_call = outer_;
  const std::scoped_lock lock(session_->mutex_);
  if (--session_->calls_ == 0 && session_->unloaded_) {
    session_->free_model();
    session_->idle_.notify_all();
  }
}

std::unique_lock<std::mutex> Session::CallGuard::lock_sequence(SequenceState& state) {
  for (const CallGuard* call = outer_; call != nullptr; call = call->outer_) {
    if (call->locked_ == &state) {
      refuse("the sequence", "is running this callback, which may only cancel it");
    }
  }
  locked_ = &state;
  return std::unique_lock(state.mutex);
}

StepCallback Session::CallGuard::callback(nextok_step_callback on_step, void* user) const {
  return [this, on_step, user](const Step& step) {
    if (session_->unloaded_) {
      throw Cancelled();
    }
    if (on_step == nullptr) {
      return true;
    }
    const StepView view(step);
    return on_step(user, &view) != 0;
  };
}

void Session::load(std::string_view model, EngineOptions options) {
  options.cancel = &unloaded_;
  Engine engine(model, options);
  const EngineInfo& loaded = engine.info();
  log(NEXTOK_LOG_INFO, loaded.summary);
  const std::scoped_lock lock(mutex_);
  if (unloaded_) {
    throw Cancelled();
  }
  vocabulary_.vocabulary = engine.vocabulary();
  info_ = {.struct_size = sizeof info_,
           .runtime = loaded.runtime.c_str(),
           .summary = loaded.summary.c_str(),
           .kv = loaded.kv.c_str(),
           .context = loaded.context,
           .parallel = loaded.parallel,
           .vocabulary = &vocabulary_};
  engine_ = std::move(engine);
}

std::shared_ptr<SequenceState> Session::adopt(Sequence sequence) {
  auto state = std::make_shared<SequenceState>();
  state->session = shared_from_this();
  state->sequence = std::move(sequence);
  const std::scoped_lock lock(mutex_);
  if (sequences_.size() == sequences_.capacity()) {
    std::erase_if(sequences_,
                  [](const std::weak_ptr<SequenceState>& each) { return each.expired(); });
  }
  sequences_.push_back(state);
  return state;
}

void Session::unload() {
  std::unique_lock lock(mutex_);
  unloaded_ = true;
  for (const CallGuard* call = innermost_call; call != nullptr; call = call->outer_) {
    if (call->session_.get() == this) {
      return;
    }
  }
  idle_.wait(lock, [this] { return calls_ == 0; });
  free_model();
}

void Session::free_model() {
  for (const std::weak_ptr<SequenceState>& each : std::exchange(sequences_, {})) {
    if (const std::shared_ptr<SequenceState> state = each.lock()) {
      state->sequence.reset();
    }
  }
  engine_.reset();
  vocabulary_.vocabulary = {};
}

}  // namespace nextok::c
