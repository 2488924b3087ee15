#pragma once

#include "runtime/native/formats/format.h"

// d, then 32 codes of 4 bits.
namespace nextok::runtime::native::q4_0 {

constexpr Field code(std::size_t column) { return {layered(2, 16, 4, column)}; }

inline constexpr Format kFormat = {
    .name = "q4_0", .ggml_type = 2, .columns = 32, .bytes = 18, .code = code, .code_zero = 8};

}  // namespace nextok::runtime::native::q4_0
