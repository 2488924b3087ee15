#pragma once

#include <cstddef>

namespace nextok::engine {

// The bytes that this process may use: the machine's memory, or less under a cgroup or an rlimit.
std::size_t machine_memory();

}  // namespace nextok::engine
