#include "runtime/native/thread_pool.h"

#include <chrono>
#include <string>
#include <system_error>

#include "base/float_mode.h"
#include "nextok/error.h"

namespace nextok::runtime::native {
namespace {

// The gaps within a step are a few microseconds, and those between steps up to a few hundred.
constexpr std::chrono::microseconds kSpinTime{30};
constexpr std::chrono::microseconds kYieldTime{500};

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

template <class Ready>
void ThreadPool::Waiter::wait(const Ready& ready) {
  using Clock = std::chrono::steady_clock;
  if (ready()) {
    return;
  }
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; waited < kYieldTime; waited = Clock::now() - start) {
    if (waited < kSpinTime) {
      relax();
    } else {
      std::this_thread::yield();
    }
    if (ready()) {
      return;
    }
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, ready);
  --sleepers_;
}

void ThreadPool::Waiter::wake() {
  if (sleepers_ != 0) {
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
  }
}

ThreadPool::ThreadPool(std::size_t threads, const std::atomic<bool>* cancel)
    : cancel_(cancel), shares_(threads) {
  workers_.reserve(threads);
  try {
    for (std::size_t self = 1; self < threads; ++self) {
      workers_.emplace_back([this, self] { serve(self); });
    }
  } catch (const std::system_error& error) {
    stop();
    throw Error("cannot start " + std::to_string(threads) + " threads: " + error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  opened_.wake();
  for (std::thread& worker : workers_) {
    worker.join();
  }
}

void ThreadPool::run(std::size_t items, const void* body, Call call) {
  body_ = body;
  call_ = call;
  if (items > 1 && !workers_.empty()) {
    share_out(items);
  } else {
    for (std::size_t item = 0; item < items; ++item) {
      call_unless_cancelled(item);
    }
  }
  if (skipped_) {
    skipped_ = false;
    throw Cancelled();
  }
}

void ThreadPool::call_unless_cancelled(std::size_t item) noexcept {
  if (cancel_ != nullptr && *cancel_) {
    skipped_ = true;
  } else {
    call_(body_, item);
  }
}

void ThreadPool::share_out(std::size_t items) {
  for (std::size_t index = 0; index < threads(); ++index) {
    shares_[index].next.store(items * index / threads(), std::memory_order_relaxed);
    shares_[index].end = items * (index + 1) / threads();
  }
  ++epoch_;
  opened_.wake();
  work(0);
  ++epoch_;
  emptied_.wait([this] { return inside_ == 0; });
}

void ThreadPool::serve(std::size_t self) {
  const base::DefaultFloatMode mode;
  std::uint64_t served = 0;
  while (true) {
    std::uint64_t epoch = 0;
    opened_.wait([&] {
      epoch = epoch_;
      return (epoch % 2 == 1 && epoch != served) || stopping_;
    });
    if (stopping_) {
      return;
    }
    ++inside_;
    if (epoch_ == epoch) {
      work(self);
    }
    served = epoch;
    if (--inside_ == 0) {
      emptied_.wake();
    }
  }
}

void ThreadPool::work(std::size_t self) {
  for (std::size_t step = 0; step < threads(); ++step) {
    Share& share = shares_[(self + step) % threads()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      if (const std::size_t item = share.next.fetch_add(1, std::memory_order_relaxed);
          item < share.end) {
        call_unless_cancelled(item);
      }
    }
  }
}

}  // namespace nextok::runtime::native
