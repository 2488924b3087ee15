#pragma once

#include "runtime/native/formats/format.h"

// A byte with a scale and a min for each of 16 groups, 256 codes of 2 bits, d, then dmin.
namespace nextok::runtime::native::q2_k {

constexpr Field code(std::size_t column) { return {layered(16, 32, 2, column)}; }
constexpr Field scale(std::size_t group) { return {{group, 0, 4}}; }
constexpr Field min(std::size_t group) { return {{group, 4, 4}}; }

inline constexpr Format kFormat = {.name = "q2_K",
                                   .ggml_type = 10,
                                   .columns = 256,
                                   .bytes = 84,
                                   .group = 16,
                                   .d_at = 80,
                                   .dmin_at = 82,
                                   .code = code,
                                   .scale = scale,
                                   .min = min};

}  // namespace nextok::runtime::native::q2_k
