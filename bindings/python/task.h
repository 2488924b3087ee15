#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "bindings/python/values.h"

namespace nextok::python {

// A call of the engine, on a thread of its own. That thread and the scheduler's never need the GIL,
// so nothing can deadlock on it, and Python's thread is free to notice Ctrl-C while it waits.
class Task {
 public:
  // Makes a Python value later, with the GIL held. It may own C++ values only.
  using Event = std::function<nb::object()>;
  // Returns the last event.
  using Work = std::function<Event(Task& task)>;

  // `cancel` must make the work end soon. It is called until the work has ended.
  Task(Work work, std::function<void()> cancel);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  // For the work to call.
  void post(Event event);

  // Waits for the next event. After the last, it throws what the work threw, or returns None.
  nb::object next();

  // Cancels the work, waits for it, and drops its events.
  void close();

 private:
  void run(Work work);
  void stop();

  std::function<void()> cancel_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Event> events_;
  std::exception_ptr error_;
  bool done_ = false;
  std::thread thread_;
};

}  // namespace nextok::python
