#pragma once

#include <bit>
#include <cstdint>

namespace nextok {

// An IEEE 754 binary16 number, as its bits.
struct Float16 {
  std::uint16_t bits = 0;
};

// A bfloat16 number, as its bits: the upper half of a float.
struct BFloat16 {
  std::uint16_t bits = 0;
};

// Widening is exact, and does not depend on the processor's floating-point modes.
constexpr float widen(float value) { return value; }

constexpr float widen(BFloat16 value) {
  return std::bit_cast<float>(std::uint32_t{value.bits} << 16U);
}

constexpr float widen(Float16 value) {
  const std::uint32_t sign = (value.bits & 0x8000U) << 16U;
  const std::uint32_t magnitude = value.bits & 0x7FFFU;
  std::uint32_t bits = (magnitude << 13U) + (112U << 23U);
  if (magnitude >= 0x7C00U) {
    bits |= 0x7F800000U;
  } else if (magnitude < 0x0400U) {
    bits = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  }
  return std::bit_cast<float>(sign | bits);
}

}  // namespace nextok
