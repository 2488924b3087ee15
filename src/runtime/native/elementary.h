#pragma once

#include <bit>
#include <cstdint>

#include "base/exact_math.h"

// The elementary functions of a forward pass. C libraries differ in their last bits, so these use
// only operations whose results IEEE 754 fixes.
namespace nextok::runtime::native {

// x / (1 + e^-x), to about 3e-7, and 0 below -80. It chooses by masks of bits, since a
// comparison would keep compilers from vectorising loops over it.
inline float silu(float x) {
  constexpr auto kLimit = std::bit_cast<std::int32_t>(80.0F);
  constexpr float kLn2High = 0x1.62e4p-1F;  // Short, so that its product with n is exact.
  constexpr float kLn2Low = 0x1.7f7d1cp-20F;
  const auto bits = std::bit_cast<std::int32_t>(x);
  const std::int32_t magnitude = bits & 0x7FFFFFFF;
  const std::int32_t in_range = (magnitude - kLimit - 1) >> 31;
  // decay = e^-|x| = 2^n * e^r, with |r| <= ln(2) / 2.
  const float exponent = -std::bit_cast<float>((magnitude & in_range) | (kLimit & ~in_range));
  const float rounded = exponent * 0x1.715476p0F + (base::kRounder + 127);
  const float n = rounded - (base::kRounder + 127);
  const float r = (exponent - n * kLn2High) - n * kLn2Low;
  const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720));
  const float series = 1 + r * (1 + r * (1.0F / 2 + r * (1.0F / 6 + r * tail)));
  const float decay = series * std::bit_cast<float>(std::bit_cast<std::uint32_t>(rounded) << 23U);
  const std::int32_t negative = bits >> 31;
  const auto share =
      std::bit_cast<float>((std::bit_cast<std::int32_t>(decay) & negative & in_range) |
                           (std::bit_cast<std::int32_t>(1.0F) & ~negative));
  return x * share / (1 + decay);
}

// base^exponent, to about 1e-14, for a base that is positive and an exponent from 0 to 1.
double power(float base, float exponent);

struct CosSin {
  double cos;
  double sin;
};

// To about 1e-16 for angles up to 2^31.
CosSin cos_sin(double angle);

}  // namespace nextok::runtime::native
