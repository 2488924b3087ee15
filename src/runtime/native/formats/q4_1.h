#pragma once

#include "runtime/native/formats/format.h"

// d, dmin, then 32 codes of 4 bits.
namespace nextok::runtime::native::q4_1 {

constexpr Field code(std::size_t column) { return {layered(4, 16, 4, column)}; }

inline constexpr Format kFormat = {.name = "q4_1",
                                   .ggml_type = 3,
                                   .columns = 32,
                                   .bytes = 20,
                                   .dmin_at = 2,
                                   .min_sign = 1,
                                   .code = code};

}  // namespace nextok::runtime::native::q4_1
