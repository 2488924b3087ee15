#pragma once

#include "runtime/native/formats/format.h"

// d, dmin, the fifth bit of each of 32 codes, then their low four bits.
namespace nextok::runtime::native::q5_1 {

constexpr Field code(std::size_t column) {
  return {layered(8, 16, 4, column), packed(4, 1, column)};
}

inline constexpr Format kFormat = {.name = "q5_1",
                                   .ggml_type = 7,
                                   .columns = 32,
                                   .bytes = 24,
                                   .dmin_at = 2,
                                   .min_sign = 1,
                                   .code = code};

}  // namespace nextok::runtime::native::q5_1
