#include "runtime/native/thread_pool.h"

#include <gtest/gtest.h>

#include <chrono>
#include <latch>

#include "nextok/error.h"

namespace nextok::runtime::native {
namespace {

TEST(ThreadPool, RunsEachItemOnce) {
  for (const std::size_t threads : {1U, 2U, 3U, 16U}) {
    ThreadPool pool(threads);
    for (std::size_t loop = 0; loop < 3000; ++loop) {
      std::vector<int> visits(loop % 50);
      pool.for_each(visits.size(), [&](std::size_t item) { ++visits[item]; });
      ASSERT_EQ(visits, std::vector<int>(visits.size(), 1));
    }
  }
}

TEST(ThreadPool, StopsWhenCancelledAndWorksAgainAfterwards) {
  for (const std::size_t threads : {1U, 3U}) {
    std::atomic<bool> cancel = false;
    std::atomic<std::size_t> done = 0;
    ThreadPool pool(threads, &cancel);
    const auto count_and_cancel = [&](std::size_t /*item*/) {
      ++done;
      cancel = true;
    };
    EXPECT_THROW(pool.for_each(100, count_and_cancel), Cancelled);
    EXPECT_LE(done.exchange(0), threads);
    pool.for_each_to_end(100, count_and_cancel);
    EXPECT_EQ(done.exchange(0), 100);
    EXPECT_THROW(pool.for_each(100, count_and_cancel), Cancelled);
    cancel = false;
    pool.for_each(100, [&](std::size_t /*item*/) { ++done; });
    EXPECT_EQ(done, 100);
  }
}

// The latch opens only if all four threads take part, and the last to leave keeps the caller
// waiting.
TEST(ThreadPool, WakesSleepingThreads) {
  constexpr std::chrono::milliseconds kLongEnoughToSleep(5);
  ThreadPool pool(4);
  for (int loop = 0; loop < 10; ++loop) {
    std::this_thread::sleep_for(kLongEnoughToSleep);
    std::latch all_here(4);
    std::vector<int> done(4);
    pool.for_each(4, [&](std::size_t item) {
      all_here.arrive_and_wait();
      std::this_thread::sleep_for(kLongEnoughToSleep * (item == 3 ? 1 : 0));
      done[item] = 1;
    });
    ASSERT_EQ(done, std::vector<int>(4, 1));
  }
}

}  // namespace
}  // namespace nextok::runtime::native
