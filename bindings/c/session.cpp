#include "session.h"

#include <utility>

namespace nextok::c {
namespace {

thread_local const Session::Call* innermost_call = nullptr;

}  // namespace

Session::Call::Call(std::shared_ptr<Session> session, bool is_load)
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

Session::Call::~Call() {
  innermost_call = outer_;
  const std::scoped_lock lock(session_->mutex_);
  if (--session_->calls_ == 0 && session_->unloaded_) {
    session_->free_model();
    session_->idle_.notify_all();
  }
}

std::unique_lock<std::mutex> Session::Call::take_turn(Slot& slot) {
  for (const Call* call = outer_; call != nullptr; call = call->outer_) {
    if (call->slot_ == &slot) {
      refuse("the sequence", "is running this callback, which may only cancel it");
    }
  }
  slot_ = &slot;
  return std::unique_lock(slot.turn);
}

StepCallback Session::Call::callback(nextok_step_callback on_step, void* user) const {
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

std::shared_ptr<Slot> Session::adopt(Sequence sequence) {
  auto slot = std::make_shared<Slot>();
  slot->session = shared_from_this();
  slot->sequence = std::move(sequence);
  const std::scoped_lock lock(mutex_);
  if (slots_.size() == slots_.capacity()) {
    std::erase_if(slots_, [](const std::weak_ptr<Slot>& each) { return each.expired(); });
  }
  slots_.push_back(slot);
  return slot;
}

void Session::unload() {
  std::unique_lock lock(mutex_);
  unloaded_ = true;
  for (const Call* call = innermost_call; call != nullptr; call = call->outer_) {
    if (call->session_.get() == this) {
      return;
    }
  }
  idle_.wait(lock, [this] { return calls_ == 0; });
  free_model();
}

void Session::free_model() {
  for (const std::weak_ptr<Slot>& each : std::exchange(slots_, {})) {
    if (const std::shared_ptr<Slot> slot = each.lock()) {
      slot->sequence.reset();
    }
  }
  engine_.reset();
  vocabulary_.vocabulary = {};
}

}  // namespace nextok::c
