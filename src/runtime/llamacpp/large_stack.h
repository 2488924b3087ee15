#pragma once

#include <cstddef>
#include <functional>

namespace nextok::runtime::llamacpp {

// Runs `work` on a new thread with a stack of this size, waits for it, and throws what it throws.
void run_with_stack(std::size_t bytes, const std::function<void()>& work);

}  // namespace nextok::runtime::llamacpp
