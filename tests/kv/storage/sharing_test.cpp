#include <atomic>
#include <thread>

#include "kv/tokens.h"

namespace nextok::kv {
namespace {

constexpr Format kFormat = {1, 32, Type::affine8, Scalar::f32, 32};

std::size_t shared_pages(const HostCache& a, const HostCache& b) {
  std::size_t shared = 0;
  for (std::size_t i = 0; i < std::min(a.capacity(), b.capacity()) / kPageTokens; ++i) {
    shared += a.page(i).data() == b.page(i).data() ? 1U : 0U;
  }
  return shared;
}

TEST(Sharing, AWriteCopiesOnePageOnce) {
  HostCache first = filled(kFormat, 8190);
  HostCache second = first;
  EXPECT_EQ(shared_pages(first, second), 128U);
  const std::byte* last = first.page(127).data();
  append_random(second, 1, 2);
  append_random(first, 1, 3);
  EXPECT_EQ(shared_pages(first, second), 127U);
  EXPECT_EQ(first.page(127).data(), last);  // It was the only owner by then.
}

TEST(Sharing, ForkBatchAndSplitCopyNoPage) {
  const HostCache first = filled(kFormat, 130);
  const auto fork = first.fork();
  const auto parts = Cache::batch(std::array<const Cache*, 2>{&first, fork.get()})->split();
  const auto& last = dynamic_cast<const HostCache&>(*parts.at(1));
  EXPECT_EQ(shared_pages(first, last), 3U);
  EXPECT_EQ(last.capacity(), first.capacity());
}

// The list of pages is itself shared, in parts of 1,024 tokens.
TEST(Sharing, LongForksThatTrimAndGrowSeeOnlyTheirOwnTokens) {
  test::Random random(1);
  std::vector<std::pair<HostCache, std::vector<float>>> forks(3, {HostCache({1, 1}), {}});
  for (std::size_t step = 0; step < 300; ++step) {
    auto& [cache, wanted] = forks[random.below(forks.size())];
    const std::size_t length = random.one_of<std::size_t>({1024, 2048, 3072}) - 65 +
                               random.one_of<std::size_t>({0, 1, 64, 65, 66, 129, 130, 700});
    if (random.one_in(3)) {
      std::tie(cache, wanted) = forks[random.below(forks.size())];
    } else if (length <= wanted.size()) {
      cache.trim(length);
      wanted.resize(length);
    } else {
      const Tokens added({length - wanted.size(), 1, 1}, step);
      cache.append(added.view(), added.view());
      wanted.insert(wanted.end(), added.numbers.begin(), added.numbers.end());
    }
    for (const auto& [fork, tokens] : forks) {
      ASSERT_EQ(Contents(fork).keys.numbers, tokens) << "step " << step;
    }
  }
}

// Forks that cut into the same pages, write, and let go, all at once. ThreadSanitizer watches.
TEST(Sharing, ForksOnManyThreadsSeeOnlyTheirOwnWrites) {
  const auto edit = [](HostCache& cache, std::size_t seed) {
    for (std::size_t round = 0; round < 20; ++round) {
      const HostCache witness = cache;
      const std::string before = saved(witness);
      cache.trim(cache.offset() - 9);
      append_random(cache, 3, seed + round);
      EXPECT_EQ(saved(witness), before);
    }
    return saved(cache);
  };
  std::vector<HostCache> forks(4, filled(kFormat, 200));
  std::vector<std::string> results(forks.size());
  std::vector<std::thread> threads(forks.size());
  for (std::size_t i = 0; i < forks.size(); ++i) {
    threads[i] = std::thread([&, i] {
      HostCache mine = std::move(forks[i]);
      results[i] = edit(mine, i);
    });
  }
  for (std::size_t i = 0; i < forks.size(); ++i) {
    threads[i].join();
    HostCache alone = filled(kFormat, 200);
    EXPECT_EQ(results[i], edit(alone, i));
  }
}

// Nothing but the page's count orders the reader's last read before the write in place.
TEST(Sharing, TheLastOwnerWritesAfterTheOtherHasLetGo) {
  HostCache cache = filled(kFormat, 10);
  const std::string before = saved(cache);
  const std::byte* page = cache.page(0).data();
  std::atomic<bool> gone = false;
  std::thread reader([&, fork = cache.fork()]() mutable {
    EXPECT_EQ(saved(*fork), before);
    fork.reset();
    gone.store(true, std::memory_order_relaxed);
  });
  while (!gone.load(std::memory_order_relaxed)) {
    std::this_thread::yield();
  }
  cache.trim(5);
  append_random(cache, 5, 2);
  reader.join();
  EXPECT_EQ(cache.page(0).data(), page);
}

}  // namespace
}  // namespace nextok::kv
