#pragma once

#include <string_view>

namespace nextok::runtime::native {

// The name of the instructions for integer dot products that this CPU adds to a SIMD target which
// it can run. It is empty if there are none.
std::string_view dot_extension(std::string_view target);

}  // namespace nextok::runtime::native
