#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "nextok/engine/complete.h"

namespace nextok::cli {

// Completes the latest text on another thread, and cancels the completion of any earlier text.
class Suggester {
 public:
  struct Update {
    std::vector<std::string> candidates;
    bool is_final = false;  // Otherwise it is the start of one candidate.
  };

  Suggester(Engine engine, CompleteOptions options)
      : engine_(std::move(engine)), options_(std::move(options)) {
    options_.cancel = &stale_;
  }
  Suggester(const Suggester&) = delete;
  Suggester& operator=(const Suggester&) = delete;
  ~Suggester() { stale_ = true; }

  void request(std::string text) {
    stale_ = true;
    pending_text_.reset();
    if (!text.empty()) {
      pending_text_ = std::move(text);
    }
  }

  // Never waits. Call it often while busy(): it also starts the work. Throws what complete() does.
  std::optional<Update> poll() {
    std::optional<Update> update;
    if (running_.valid() &&
        running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      std::future<Completion> ended = std::move(running_);
      if (!stale_) {
        const Completion completion = ended.get();
        warnings_.insert(completion.warnings.begin(), completion.warnings.end());
        update = {.is_final = true};
        for (const Candidate& candidate : completion.candidates) {
          update->candidates.push_back(candidate.text);
        }
      }
    } else if (running_.valid() && !stale_) {
      const std::scoped_lock lock(mutex_);
      update = {.candidates = {streamed_}};
    }
    if (!running_.valid() && pending_text_) {
      start();
    }
    return update;
  }

  [[nodiscard]] bool busy() const { return pending_text_ || running_.valid(); }

  [[nodiscard]] const std::set<std::string>& warnings() const { return warnings_; }

 private:
  void start() {
    stale_ = false;
    streamed_.clear();
    const StepCallback on_step = [this](const Step& step) {
      const std::scoped_lock lock(mutex_);
      streamed_ += step.text;
      return true;
    };
    running_ =
        std::async(std::launch::async, [this, on_step, text = std::exchange(pending_text_, {})] {
          return complete(engine_, text.value(), options_, on_step);
        });
  }

  Engine engine_;
  CompleteOptions options_;
  std::optional<std::string> pending_text_;  // Waits for the work on an older text to end.
  std::set<std::string> warnings_;
  std::atomic<bool> stale_ = false;
  std::mutex mutex_;
  std::string streamed_;
  std::future<Completion> running_;  // Last, since its destructor waits for the thread.
};

}  // namespace nextok::cli
