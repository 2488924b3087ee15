#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace nextok::server {

// Calls a function on another thread every five seconds, while a stream is silent.
class Heartbeat {
 public:
  Heartbeat() = default;
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

  ~Heartbeat() {
    if (thread_.joinable()) {
      {
        const std::scoped_lock lock(mutex_);
        is_stopped_ = true;
      }
      stopped_.notify_one();
      thread_.join();
    }
  }

  // No beat comes before the first pause(), so that the stream can open with its own event.
  void start(std::function<void()> beat) {
    thread_ = std::thread([this, beat = std::move(beat)] { run(beat); });
  }

  // No beat runs while the result lives, and the silence starts anew.
  [[nodiscard]] std::unique_lock<std::mutex> pause() {
    std::unique_lock lock(mutex_);
    last_event_ = Clock::now();
    return lock;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kInterval{5};

  void run(const std::function<void()>& beat) try {
    std::unique_lock lock(mutex_);
    while (!stopped_.wait_for(lock, kInterval, [this] { return is_stopped_; })) {
      if (Clock::now() - kInterval >= last_event_) {
        beat();
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The client has left, which the request learns from its ticket.
  }

  std::mutex mutex_;
  std::condition_variable stopped_;
  bool is_stopped_ = false;
  Clock::time_point last_event_ = Clock::time_point::max();
  std::thread thread_;
};

}  // namespace nextok::server
