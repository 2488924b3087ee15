#pragma once

#include <cstdint>

namespace nextok {

enum class LogLevel : std::uint8_t { debug, info, warning, error };

}  // namespace nextok
