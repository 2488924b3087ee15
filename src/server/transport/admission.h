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

class Ticket;

// The requests in flight. It limits their number, and cancels those whose client has left, which a
// request cannot notice for itself while it waits for the engine.
class Admission {
 public:
  explicit Admission(std::size_t max_tickets);
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission();

  [[nodiscard]] std::size_t size() const;

  // From now on, no request is admitted.
  void close();
  // Throws HttpError after close().
  void check_open() const;
  void cancel_all();
  void wait_until_empty(std::chrono::milliseconds limit);

 private:
  friend class Ticket;

  void watch();

  std::size_t max_tickets_;
  std::atomic<bool> closed_ = false;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Ticket*> tickets_;
  bool stopping_ = false;
  std::thread watcher_;
};

// One request's place among those in flight.
class Ticket {
 public:
  // Throws HttpError if there is no room, or the server is stopping.
  Ticket(Admission& admission, std::function<bool()> client_left);
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() { leave(); }

  // For Request::cancel.
  [[nodiscard]] const std::atomic<bool>* cancel() const { return &cancelled_; }

  // Frees the place before the reply is sent, so that the client's next request finds room.
  void leave();

 private:
  friend class Admission;

  Admission* admission_;
  std::function<bool()> client_left_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace nextok::server
