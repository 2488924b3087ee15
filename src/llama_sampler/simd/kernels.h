#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace nextok::llama {

// Candidates are copied this many at a time.
inline constexpr std::size_t kCopyBatch = 256;

struct Kernels {
  std::string_view name;

  // `candidates` are triples of an id, a logit and a probability. Copies the logits, a whole batch
  // at a time, for as long as each id equals its index. Returns how many it copied.
  std::size_t (*copy_ordered)(const void* candidates, std::size_t count, float* logits);
};

// Every set of kernels that this CPU can run, best first.
const std::vector<Kernels>& supported_kernels();

// The best of those, or the one that NEXTOK_SIMD forces.
const Kernels& active_kernels();

}  // namespace nextok::llama
