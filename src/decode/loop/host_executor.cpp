#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "nextok/decode/executor.h"
#include "nextok/error.h"

namespace nextok {
namespace {

// Each step takes the result of the one before, so a handle need only say where its row comes from.
constexpr auto kPromptLogits = LogitsHandle{0};
constexpr auto kLatestLogits = LogitsHandle{1};

}  // namespace

class HostExecutor::Queue {
 public:
  // A pick, or a forward pass if `state` is null.
  struct Task {
    PickState* state = nullptr;
    std::optional<Logits> logits = {};
  };

  Queue(Forward forward, bool has_thread) : forward_(std::move(forward)) {
    if (!forward_) {
      throw InputError("an executor needs a forward pass, and the function is empty");
    }
    if (has_thread) {
      worker_ = std::thread([this] { work(); });
    }
  }

  ~Queue() {
    if (worker_.joinable()) {
      {
        const Lock lock(mutex_);
        closing_ = true;
      }
      work_ready_.notify_one();
      worker_.join();
    }
  }

  Queue(const Queue&) = delete;
  Queue(Queue&&) = delete;
  Queue& operator=(const Queue&) = delete;
  Queue& operator=(Queue&&) = delete;

  void add(const Task& task) {
    {
      const Lock lock(mutex_);
      tasks_.push_back(task);
    }
    work_ready_.notify_one();
  }

  Picked next_pick() {
    Lock lock(mutex_);
    run_until(lock, [&] { return !picks_.empty() || idle(); });
    if (!picks_.empty()) {
      Picked picked = std::move(picks_.front());
      picks_.pop_front();
      return picked;
    }
    if (failure_) {
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
    throw InputError("no pick is scheduled for the token to confirm");
  }

  std::size_t discard() {
    Lock lock(mutex_);
    const auto passes = std::ranges::count(tasks_, nullptr, &Task::state);
    tasks_.clear();
    work_done_.wait(lock, [&] { return running_ != Work::pick; });
    if (running_ == Work::pass) {
      running_ = Work::discarded_pass;
    }
    // A serial loop would never have run this work, so a failed pick is ignored. A failed pass may
    // have damaged the model's cache, so drain() reports it.
    if (failure_ && failed_in_pass_) {
      discarded_failure_ = failure_;
    }
    failure_ = nullptr;
    halted_ = false;
    picks_.clear();
    return static_cast<std::size_t>(passes);
  }

  void drain() {
    Lock lock(mutex_);
    run_until(lock, [&] { return idle(); });
    if (discarded_failure_) {
      std::rethrow_exception(std::exchange(discarded_failure_, nullptr));
    }
  }

  Logits prompt_logits;

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class Work : std::uint8_t { none, pick, pass, discarded_pass };

  [[nodiscard]] bool runnable() const { return !tasks_.empty() && !halted_; }
  [[nodiscard]] bool idle() const { return running_ == Work::none && !runnable(); }

  template <class Done>
  void run_until(Lock& lock, const Done& done) {
    while (!done()) {
      if (worker_.joinable()) {
        work_done_.wait(lock);
      } else {
        run_next(lock);
      }
    }
  }

  void work() {
    Lock lock(mutex_);
    while (true) {
      work_ready_.wait(lock, [&] { return closing_ || runnable(); });
      if (closing_) {
        return;
      }
      run_next(lock);
      work_done_.notify_one();
    }
  }

  void run_next(Lock& lock) {
    const Task task = tasks_.front();
    tasks_.pop_front();
    running_ = task.state != nullptr ? Work::pick : Work::pass;
    lock.unlock();
    std::optional<Picked> picked;
    std::exception_ptr failure;
    try {
      if (task.state != nullptr) {
        picked = task.state->pick(task.logits.value_or(logits_));
        token_ = picked->token;
      } else {
        logits_ = forward_(token_);
      }
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    const Work finished = std::exchange(running_, Work::none);
    if (picked) {
      halted_ = picked->ends;  // The pass that would consume an end token need never run.
      picks_.push_back(std::move(*picked));
    } else if (failure && finished == Work::discarded_pass) {
      discarded_failure_ = std::move(failure);
    } else if (failure) {
      halted_ = true;
      failure_ = std::move(failure);
      failed_in_pass_ = finished == Work::pass;
    }
  }

  // Only the thread that runs tasks uses these three.
  Forward forward_;
  Logits logits_;
  Token token_ = 0;

  std::mutex mutex_;
  std::condition_variable work_ready_;
  std::condition_variable work_done_;
  std::deque<Task> tasks_;
  std::deque<Picked> picks_;
  Work running_ = Work::none;
  bool halted_ = false;
  bool closing_ = false;
  std::exception_ptr failure_;
  bool failed_in_pass_ = false;
  std::exception_ptr discarded_failure_;
  std::thread worker_;
};

HostExecutor::HostExecutor(Forward forward, bool has_thread)
    : queue_(std::make_unique<Queue>(std::move(forward), has_thread)) {}

HostExecutor::~HostExecutor() = default;

LogitsHandle HostExecutor::handle_of(Logits prompt_logits) {
  queue_->prompt_logits = prompt_logits;
  return kPromptLogits;
}

TokenHandle HostExecutor::schedule_pick(LogitsHandle logits, PickState& state) {
  queue_->add(
      {.state = &state,
       .logits = logits == kPromptLogits ? std::optional(queue_->prompt_logits) : std::nullopt});
  return {};
}

LogitsHandle HostExecutor::schedule_forward(TokenHandle /*token*/) {
  queue_->add({});
  return kLatestLogits;
}

Picked HostExecutor::confirm(TokenHandle /*token*/) { return queue_->next_pick(); }

std::size_t HostExecutor::discard() noexcept { return queue_->discard(); }

void HostExecutor::drain() { queue_->drain(); }

}  // namespace nextok
