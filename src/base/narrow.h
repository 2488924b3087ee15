#pragma once

// Rounding to the 16-bit types: to nearest, ties to even, in the default floating-point mode.

#include <bit>
#include <cstdint>

#include "nextok/half.h"

namespace nextok::base {

inline constexpr float kLargestF16 = 65504.0F;
inline constexpr float kLargestBF16 = 0x1.FEp127F;

// A magnitude above kLargestF16 gives kLargestF16. A NaN stays a NaN.
inline Float16 to_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  std::uint32_t half = magnitude > 0x7F800000U ? 0x7E00U : 0x7BFFU;
  if (magnitude < 113U << 23U) {
    // Floats from 0.5 to 1 lie 2^-24 apart, as the subnormals of f16 do.
    half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7FFU;
  } else if (magnitude < std::bit_cast<std::uint32_t>(kLargestF16)) {
    half = (magnitude - (112U << 23U) + 0xFFFU + ((magnitude >> 13U) & 1U)) >> 13U;
  }
  return {static_cast<std::uint16_t>(((bits >> 16U) & 0x8000U) | half)};
}

// A NaN stays a NaN.
inline BFloat16 to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7FFFFFFFU) > 0x7F800000U) {
    return {0x7FC0U};
  }
  return {static_cast<std::uint16_t>((bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U)};
}

}  // namespace nextok::base
