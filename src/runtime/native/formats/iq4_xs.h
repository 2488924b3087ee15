#pragma once

#include "runtime/native/formats/iq4_nl.h"

// d, the upper two bits of each of 8 scales, their low four bits, then 256 codes of IQ4_NL.
namespace nextok::runtime::native::iq4_xs {

constexpr Field code(std::size_t column) { return {layered(8, 16, 4, column)}; }
constexpr Field scale(std::size_t group) { return {packed(4, 4, group), packed(2, 2, group)}; }

inline constexpr Format kFormat = {.name = "iq4_xs",
                                   .ggml_type = 23,
                                   .encoding = Encoding::table,
                                   .columns = 256,
                                   .bytes = 136,
                                   .code = code,
                                   .code_values = iq4_nl::kValues,
                                   .scale = scale,
                                   .scale_zero = 32};

}  // namespace nextok::runtime::native::iq4_xs
