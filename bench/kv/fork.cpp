#include "bench/kv/fork.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "bench/harness/timing.h"
#include "nextok/kv/host_cache.h"

namespace nextok::bench {
namespace {

// `undo` runs after each repeat, and is not timed. Slow work has fewer repeats.
template <class Work, class Undo>
double median_us(const Work& work, const Undo& undo) {
  Samples times;
  while (times.size() < 3 || (times.size() < 31 && times.total() < 500'000)) {
    times.add(microseconds_of(work));
    undo();
  }
  return times.median();
}

}  // namespace

ForkCost measure_fork(kv::Format format, std::size_t tokens) {
  format.source = kv::Scalar::f32;
  format.context = tokens + 1;
  kv::HostCache cache(format);
  std::vector<float> numbers(format.heads * format.head_size);
  std::ranges::generate(numbers, [angle = 0.0F]() mutable { return std::sin(angle += 1); });
  const kv::View token(numbers.data(), {1, format.heads, format.head_size});
  while (cache.offset() < tokens) {
    cache.append(token, token);
  }

  ForkCost cost;
  std::optional<kv::HostCache> fork;
  cost.fork_us = median_us(
      [&] {
        fork.emplace(cache).append(token, token);
        cache.append(token, token);
      },
      [&] {
        fork.reset();
        cache.trim(tokens);
      });

  std::vector<std::byte> copy;
  cost.copy_us = median_us(
      [&] {
        copy.reserve(cache.capacity() * kv::bytes_per_token(format));
        for (std::size_t index = 0; index < cache.capacity() / kv::kPageTokens; ++index) {
          const auto page = cache.page(index);
          copy.insert(copy.end(), page.begin(), page.end());
        }
      },
      [&] { copy = std::vector<std::byte>(); });
  return cost;
}

}  // namespace nextok::bench
