#pragma once

#include "runtime/native/formats/format.h"

// The third bit of each of 256 codes, their low two bits, 16 scales of 6 bits, then d.
namespace nextok::runtime::native::q3_k {

constexpr Field code(std::size_t column) {
  return {layered(32, 32, 2, column), layered(0, 32, 1, column)};
}
constexpr Field scale(std::size_t group) {
  return {layered(96, 8, 4, group), layered(104, 4, 2, group)};
}

inline constexpr Format kFormat = {.name = "q3_K",
                                   .ggml_type = 11,
                                   .columns = 256,
                                   .bytes = 110,
                                   .group = 16,
                                   .d_at = 108,
                                   .code = code,
                                   .code_zero = 4,
                                   .scale = scale,
                                   .scale_zero = 32};

}  // namespace nextok::runtime::native::q3_k
