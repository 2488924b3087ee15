#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace nextok::runtime::native {

// Runs loops whose items take microseconds. The caller works too, and a loop ends when its items
// are done, not when every thread has shown up, so a thread that has no core holds nothing up.
class ThreadPool {
 public:
  // The caller counts as one of the threads.
  explicit ThreadPool(std::size_t threads, const std::atomic<bool>* cancel = nullptr);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool(ThreadPool&&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ThreadPool& operator=(ThreadPool&&) = delete;
  ~ThreadPool();

  [[nodiscard]] std::size_t threads() const { return shares_.size(); }

  // Calls body(item) once for each item below `items`. Each thread goes through a run of
  // neighbouring items, which keeps its reads sequential, and then helps the others. The body must
  // not throw. Workers are in the default floating-point mode. Once `cancel` is set, no more items
  // start, and this throws Cancelled.
  template <class Body>
  void for_each(std::size_t items, const Body& body) {
    run(items, &body,
        [](const void* erased, std::size_t item) { (*static_cast<const Body*>(erased))(item); });
  }

  // The same, but `cancel` stops nothing.
  template <class Body>
  void for_each_to_end(std::size_t items, const Body& body) {
    const std::atomic<bool>* cancel = std::exchange(cancel_, nullptr);
    for_each(items, body);
    cancel_ = cancel;
  }

 private:
  using Call = void (*)(const void* body, std::size_t item);
  static constexpr std::size_t kLine = 128;  // Keeps two threads' counters out of one cache line.

  struct alignas(kLine) Share {
    std::atomic<std::size_t> next = 0;
    std::size_t end = 0;
  };

  // Spins for a moment, and then sleeps until it is woken.
  class alignas(kLine) Waiter {
   public:
    template <class Ready>
    void wait(const Ready& ready);
    void wake();

   private:
    std::atomic<std::size_t> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable changed_;
  };

  void run(std::size_t items, const void* body, Call call);
  void call_unless_cancelled(std::size_t item) noexcept;
  void share_out(std::size_t items);
  void serve(std::size_t self);
  void work(std::size_t self);
  void stop();

  // Odd while a loop is open. A worker reads the loop only while it is counted in inside_.
  alignas(kLine) std::atomic<std::uint64_t> epoch_ = 0;
  std::atomic<bool> stopping_ = false;
  const std::atomic<bool>* cancel_;
  std::atomic<bool> skipped_ = false;  // The cancel flag may be cleared again before a loop ends.
  const void* body_ = nullptr;
  Call call_ = nullptr;
  std::vector<Share> shares_;
  alignas(kLine) std::atomic<std::size_t> inside_ = 0;
  std::vector<std::thread> workers_;
  Waiter opened_;
  Waiter emptied_;
};

}  // namespace nextok::runtime::native
