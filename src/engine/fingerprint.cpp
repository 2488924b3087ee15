#include "engine/fingerprint.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "base/hash.h"

namespace nextok::engine {
namespace {

constexpr std::size_t kBlock = std::size_t{4} << 20U;  // Part of the snapshot format.
constexpr std::size_t kMostThreads = 8;                // More would wait for memory.

}  // namespace

std::uint64_t fingerprint_of(std::span<const std::byte> file, std::size_t threads) {
  std::vector<std::uint64_t> sums((file.size() + kBlock - 1) / kBlock);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t block = next++; block < sums.size(); block = next++) {
      const std::span<const std::byte> rest = file.subspan(block * kBlock);
      sums[block] = base::hash(rest.first(std::min(kBlock, rest.size())));
    }
  };
  const std::size_t wanted = threads != 0 ? threads : std::thread::hardware_concurrency();
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min({wanted, kMostThreads, sums.size()})) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
  return base::hash(std::as_bytes(std::span(sums)));
}

}  // namespace nextok::engine
