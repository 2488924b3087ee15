#pragma once

#include "runtime/native/formats/format.h"

// d, the fifth bit of each of 32 codes, then their low four bits.
namespace nextok::runtime::native::q5_0 {

constexpr Field code(std::size_t column) {
  return {layered(6, 16, 4, column), packed(2, 1, column)};
}

inline constexpr Format kFormat = {
    .name = "q5_0", .ggml_type = 6, .columns = 32, .bytes = 22, .code = code, .code_zero = 16};

}  // namespace nextok::runtime::native::q5_0
