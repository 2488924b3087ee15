#pragma once

#include "runtime/native/formats/format.h"

// d, dmin, a scale and a min of 6 bits for each of 8 groups, then 256 codes of 4 bits.
namespace nextok::runtime::native::q4_k {

constexpr Field code(std::size_t column) { return {layered(16, 32, 4, column)}; }

// The first four fill the low bits of four bytes. The last four have their upper two bits in what
// is left of those bytes, and the rest in one nibble of bytes 12 to 15.
constexpr Field six_bits(std::size_t first, std::size_t nibble, std::size_t group) {
  if (group < 4) {
    return {{first + group, 0, 6}};
  }
  return {{12 + group % 4, 4 * nibble, 4}, {first + group % 4, 6, 2}};
}

constexpr Field scale(std::size_t group) { return six_bits(4, 0, group); }
constexpr Field min(std::size_t group) { return six_bits(8, 1, group); }

inline constexpr Format kFormat = {.name = "q4_K",
                                   .ggml_type = 12,
                                   .columns = 256,
                                   .bytes = 144,
                                   .dmin_at = 2,
                                   .code = code,
                                   .scale = scale,
                                   .min = min};

}  // namespace nextok::runtime::native::q4_k
