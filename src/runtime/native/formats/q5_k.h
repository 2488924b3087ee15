#pragma once

#include "runtime/native/formats/q4_k.h"

// The first 16 bytes of Q4_K, the fifth bit of each of 256 codes, then their low four bits.
namespace nextok::runtime::native::q5_k {

constexpr Field code(std::size_t column) {
  return {layered(48, 32, 4, column), layered(16, 32, 1, column)};
}

inline constexpr Format kFormat = {.name = "q5_K",
                                   .ggml_type = 13,
                                   .columns = 256,
                                   .bytes = 176,
                                   .dmin_at = 2,
                                   .code = code,
                                   .scale = q4_k::scale,
                                   .min = q4_k::min};

}  // namespace nextok::runtime::native::q5_k
