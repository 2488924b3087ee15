#pragma once

#include "runtime/native/formats/format.h"

// d, then 32 signed bytes.
namespace nextok::runtime::native::q8_0 {

constexpr Field code(std::size_t column) {
  return {.low = packed(2, 8, column), .is_signed = true};
}

inline constexpr Format kFormat = {.name = "q8_0",
                                   .ggml_type = 8,
                                   .encoding = Encoding::bytes,
                                   .columns = 32,
                                   .bytes = 34,
                                   .code = code};

}  // namespace nextok::runtime::native::q8_0
