#pragma once

#include <cstddef>

namespace nextok::engine {

// The bytes that this process may use: the machine's, within its container's and its own limits.
std::size_t machine_memory();

}  // namespace nextok::engine
