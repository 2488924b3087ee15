#pragma once

#include <cstddef>

#include "nextok/kv/format.h"

namespace nextok::bench {

// Medians, for one layer.
struct ForkCost {
  double fork_us = 0;  // A fork, and then one token appended on each side.
  double copy_us = 0;  // Allocating as many bytes as the pages have, and copying them.
};

// Ignores the format's source and context. Needs memory for two caches of `tokens` tokens.
ForkCost measure_fork(kv::Format format, std::size_t tokens = 8192);

}  // namespace nextok::bench
