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

// The requests in flight, and the line of those that wait for a place. It limits the number of
// both, and cancels those whose client has left, which a request cannot notice for itself while it
// waits.
class Admission {
 public:
  explicit Admission(std::size_t places, std::size_t max_waiting = 0);
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission();

  [[nodiscard]] std::size_t size() const;

  // From now on, no request is admitted, not even one that waits.
  void close();
  // Throws HttpError after close().
  void check_open() const;
  void cancel_all();
  void wait_until_empty(std::chrono::milliseconds limit);

 private:
  friend class Ticket;

  void watch();

  std::size_t places_;
  std::size_t max_waiting_;
  std::atomic<bool> closed_ = false;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Ticket*> tickets_;  // In order of arrival. The first have the places.
  bool stopping_ = false;
  std::thread watcher_;
};

// One request's place among those in flight.
class Ticket {
 public:
  // Waits for a place. Throws HttpError if the line is full or the server is stopping, and
  // Cancelled if the client leaves.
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
  bool has_place_ = false;  // Guarded by the mutex of the Admission.
  std::condition_variable woken_;
};

}  // namespace nextok::server
