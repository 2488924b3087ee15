#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace nextok::server {

class Visit;

// The requests in flight. It limits their number, and cancels those whose client has left, which a
// request cannot notice for itself while it waits for the engine.
class Traffic {
 public:
  explicit Traffic(std::size_t most_visits);
  Traffic(const Traffic&) = delete;
  Traffic(Traffic&&) = delete;
  Traffic& operator=(const Traffic&) = delete;
  Traffic& operator=(Traffic&&) = delete;
  ~Traffic();

  [[nodiscard]] std::size_t size() const;

  // From now on, no request is admitted.
  void close();
  // Throws HttpError.
  void check_open() const;
  void cancel_all();
  void wait_until_empty(std::chrono::milliseconds limit);

 private:
  friend class Visit;

  void watch();

  std::size_t most_visits_;
  std::atomic<bool> closed_ = false;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Visit*> visits_;
  bool stopping_ = false;
  std::thread watcher_;
};

// One request's place among those in flight.
class Visit {
 public:
  // Throws HttpError if there is no room, or the server is stopping.
  Visit(Traffic& traffic, std::function<bool()> client_left);
  Visit(const Visit&) = delete;
  Visit(Visit&&) = delete;
  Visit& operator=(const Visit&) = delete;
  Visit& operator=(Visit&&) = delete;
  ~Visit() { leave(); }

  // For Request::cancel.
  [[nodiscard]] const std::atomic<bool>* cancel() const { return &cancelled_; }

  // Frees the place early, so that a client which has its whole reply finds it free.
  void leave();

 private:
  friend class Traffic;

  Traffic* traffic_;
  std::function<bool()> client_left_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace nextok::server
