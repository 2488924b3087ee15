#pragma once

#include <cstdint>

namespace nextok {

// An index into a model's vocabulary.
using Token = std::int32_t;

}  // namespace nextok
