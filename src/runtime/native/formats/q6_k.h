#pragma once

#include "runtime/native/formats/format.h"

// The low four bits of each of 256 codes, their upper two bits, 16 signed scales, then d.
namespace nextok::runtime::native::q6_k {

constexpr Field code(std::size_t column) {
  return {layered(0, 64, 4, column), layered(128, 32, 2, column)};
}
constexpr Field scale(std::size_t group) {
  return {.low = packed(192, 8, group), .is_signed = true};
}

inline constexpr Format kFormat = {.name = "q6_K",
                                   .ggml_type = 14,
                                   .columns = 256,
                                   .bytes = 210,
                                   .group = 16,
                                   .d_at = 208,
                                   .code = code,
                                   .code_zero = 32,
                                   .scale = scale};

}  // namespace nextok::runtime::native::q6_k
