#pragma once

#include <atomic>
#include <future>
#include <mutex>
#include <optional>
#include <set>
#include <string>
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

  Suggester(Engine engine, CompleteOptions options);
  Suggester(const Suggester&) = delete;
  Suggester(Suggester&&) = delete;
  Suggester& operator=(const Suggester&) = delete;
  Suggester& operator=(Suggester&&) = delete;
  ~Suggester();

  void request(std::string text);

  // Never waits. Call it often while busy(): it also starts the work. Throws what complete() does.
  std::optional<Update> poll();
  [[nodiscard]] bool busy() const { return pending_text_ || running_.valid(); }

  [[nodiscard]] const std::set<std::string>& warnings() const { return warnings_; }

 private:
  void start();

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
