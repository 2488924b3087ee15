#include "engine/fingerprint.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "base/hash.h"

namespace nextok::engine {
namespace {

constexpr std::size_t kMaxThreads = 8;  // More would be limited by memory bandwidth.

}  // namespace

std::uint64_t fingerprint_of(std::span<const std::span<const std::byte>> ranges,
                             std::size_t threads,
                             const std::function<void(std::span<const std::byte>)>& after_block) {
  std::vector<std::span<const std::byte>> blocks;
  for (const std::span<const std::byte> range : ranges) {
    for (std::size_t start = 0; start < range.size(); start += kFingerprintBlock) {
      blocks.push_back(range.subspan(start, std::min(kFingerprintBlock, range.size() - start)));
    }
  }
  std::vector<std::uint64_t> sums(blocks.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t block = next++; block < sums.size(); block = next++) {
      sums[block] = base::hash(blocks[block]);
      if (after_block) {
        after_block(blocks[block]);
      }
    }
  };
  const std::size_t wanted = threads != 0 ? threads : std::thread::hardware_concurrency();
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min({wanted, kMaxThreads, sums.size()})) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
  return base::hash(std::as_bytes(std::span(sums)));
}

}  // namespace nextok::engine
