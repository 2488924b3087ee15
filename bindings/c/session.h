#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "nextok/engine/engine.h"
#include "views.h"

namespace nextok::c {

class Session;

// The state behind a nextok_sequence. Calls share ownership, so a callback may free the handle.
struct SequenceState {
  std::shared_ptr<Session> session;
  std::mutex mutex;
  std::vector<CancelFlag> cancel_flags;  // Keeps alive what the sequence may point to.
  std::vector<std::string> warnings;
  std::optional<Step> step;
  std::optional<StepView> step_view;
  std::optional<Sequence> sequence;  // Emptied by an unload.
};

// One model, from the start of its load until it is unloaded.
class Session : public std::enable_shared_from_this<Session> {
 public:
  // Keeps the model loaded during one API call. Throws NotLoaded, except for the load itself.
  class CallGuard {
   public:
    explicit CallGuard(std::shared_ptr<Session> session, bool is_load = false);
    CallGuard(const CallGuard&) = delete;
    CallGuard& operator=(const CallGuard&) = delete;
    ~CallGuard();

    [[nodiscard]] Session& session() const { return *session_; }
    [[nodiscard]] const Engine& engine() const { return *session_->engine_; }

    // Waits for the sequence's other calls. Throws InputError if this thread is inside one.
    [[nodiscard]] std::unique_lock<std::mutex> lock_sequence(SequenceState& state);

    // Wraps a C callback. It also checks for an unload, which already buffered steps would miss.
    [[nodiscard]] StepCallback callback(nextok_step_callback on_step, void* user) const;

   private:
    friend class Session;

    std::shared_ptr<Session> session_;
    const CallGuard* outer_;  // The call from whose callback this one was made.
    const SequenceState* locked_ = nullptr;
  };

  // These three need a CallGuard.
  void load(std::string_view model, EngineOptions options);
  [[nodiscard]] std::shared_ptr<SequenceState> adopt(Sequence sequence);
  [[nodiscard]] const nextok_model_info& info() const { return info_; }

  // Cancels every call, and waits for them unless this thread is inside one. The last of them to
  // end frees the model.
  void unload();
  [[nodiscard]] bool is_unloaded() const { return unloaded_; }

 private:
  void free_model();

  std::atomic<bool> unloaded_ = false;  // The engine's cancel flag.
  std::mutex mutex_;
  std::condition_variable idle_;
  std::size_t calls_ = 0;
  std::vector<std::weak_ptr<SequenceState>> sequences_;
  std::optional<Engine> engine_;
  nextok_vocabulary vocabulary_;
  nextok_model_info info_ = {};
};

// Null if the engine never began to load a model.
std::shared_ptr<Session> session_of(nextok_engine* engine);

}  // namespace nextok::c
