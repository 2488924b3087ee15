#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "nextok/engine/engine.h"
#include "views.h"

namespace nextok::c {

class Session;

// What a nextok_sequence is. A call shares it, so that a callback may free the handle.
struct Slot {
  std::shared_ptr<Session> session;
  std::mutex turn;
  std::vector<CancelFlag> flags;  // Those that the sequence may point to.
  std::vector<std::string> warnings;
  std::optional<Step> step;
  std::optional<StepView> step_view;
  std::optional<Sequence> sequence;  // Emptied by an unload.
};

// One model, from the start of its load until it is unloaded.
class Session : public std::enable_shared_from_this<Session> {
 public:
  // Keeps the model loaded while it lives. Throws NotLoaded, unless it is the load itself.
  class Call {
   public:
    explicit Call(std::shared_ptr<Session> session, bool is_load = false);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    [[nodiscard]] Session& session() const { return *session_; }
    [[nodiscard]] const Engine& engine() const { return *session_->engine_; }

    // Waits for the sequence's other calls. Throws InputError if this thread is inside one.
    [[nodiscard]] std::unique_lock<std::mutex> take_turn(Slot& slot);

    // It stops at an unload too, which steps that are ready would not notice.
    [[nodiscard]] StepCallback callback(nextok_step_callback on_step, void* user) const;

   private:
    friend class Session;

    std::shared_ptr<Session> session_;
    const Call* outer_;  // The call from whose callback this one was made.
    const Slot* slot_ = nullptr;
  };

  // These three need a Call.
  void load(std::string_view model, EngineOptions options);
  [[nodiscard]] std::shared_ptr<Slot> adopt(Sequence sequence);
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
  std::vector<std::weak_ptr<Slot>> slots_;
  std::optional<Engine> engine_;
  nextok_vocabulary vocabulary_;
  nextok_model_info info_ = {};
};

// Null if it never had one.
std::shared_ptr<Session> session_of(nextok_engine* engine);

}  // namespace nextok::c
