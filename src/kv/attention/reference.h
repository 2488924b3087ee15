#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "nextok/kv/host_cache.h"

// The arithmetic of attention in plain scalar code. Every kernel gives these bits.
// docs/internals/arithmetic.md has the same in words.
namespace nextok::kv::reference {

// One query's output over the first `seen` tokens of one of the cache's heads.
std::vector<float> attend(const HostCache& cache, std::size_t head, std::size_t seen,
                          std::span<const float> query, float scale);

}  // namespace nextok::kv::reference
