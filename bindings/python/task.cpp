#include "bindings/python/task.h"

#include <chrono>
#include <utility>

namespace nextok::python {
namespace {

constexpr std::chrono::milliseconds kSignalPeriod(20);

}  // namespace

Task::Task(Work work, std::function<void()> cancel)
    : cancel_(std::move(cancel)), thread_(&Task::run, this, std::move(work)) {}

Task::~Task() {
  stop();
  thread_.join();
}

void Task::run(Work work) {
  Event last;
  std::exception_ptr error;
  try {
    last = std::exchange(work, nullptr)(*this);
  } catch (...) {
    error = std::current_exception();
  }
  // Under one lock, so that work whose result was taken is never cancelled.
  const std::scoped_lock lock(mutex_);
  if (last) {
    events_.push_back(std::move(last));
  }
  error_ = error;
  done_ = true;
  changed_.notify_all();
}

void Task::post(Event event) {
  const std::scoped_lock lock(mutex_);
  events_.push_back(std::move(event));
  changed_.notify_all();
}

nb::object Task::next() {
  Event event;
  const auto wait = [&] {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, kSignalPeriod, [this] { return done_ || !events_.empty(); })) {
      return false;
    }
    if (!events_.empty()) {
      event = std::move(events_.front());
      events_.pop_front();
    } else if (error_) {
      std::rethrow_exception(error_);
    }
    return true;
  };
  while (!without_gil(wait)) {
    if (PyErr_CheckSignals() != 0) {
      nb::raise_python_error();
    }
  }
  return event ? event() : nb::none();
}

void Task::close() {
  without_gil([this] { stop(); });
}

void Task::stop() {
  std::unique_lock lock(mutex_);
  while (!done_) {
    cancel_();
    changed_.wait_for(lock, kSignalPeriod);
  }
  events_.clear();
  error_ = nullptr;
}

}  // namespace nextok::python
