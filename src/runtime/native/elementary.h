#pragma once

#include <bit>
#include <cstdint>

#include "base/exact_math.h"

// The elementary functions of a forward pass. C libraries differ in their last bits, so these use
// only operations whose results IEEE 754 fixes.
namespace nextok::runtime::native {

// These choose by masks of bits, since a comparison would keep compilers from vectorising loops.

// All ones if |x| is at most 80, and otherwise 0.
inline std::int32_t in_range_mask(float x) {
  return ((std::bit_cast<std::int32_t>(x) & 0x7FFFFFFF) - std::bit_cast<std::int32_t>(80.0F) - 1) >>
         31;
}

// e^-|x|, to about 2e-7. Beyond 80 it is that of 80, which keeps slow subnormals out of products.
inline float decay(float x) {
  constexpr float kLn2High = 0x1.62e4p-1F;  // Short, so that its product with n is exact.
  constexpr float kLn2Low = 0x1.7f7d1cp-20F;
  const std::int32_t magnitude = std::bit_cast<std::int32_t>(x) & 0x7FFFFFFF;
  const std::int32_t in_range = in_range_mask(x);
  // It is 2^n * e^r, with |r| <= ln(2) / 2.
  const float exponent = -std::bit_cast<float>((magnitude & in_range) |
                                               (std::bit_cast<std::int32_t>(80.0F) & ~in_range));
  const float rounded = exponent * 0x1.715476p0F + (base::kRounder + 127);
  const float n = rounded - (base::kRounder + 127);
  const float r = (exponent - n * kLn2High) - n * kLn2Low;
  const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720));
  const float series = 1 + r * (1 + r * (1.0F / 2 + r * (1.0F / 6 + r * tail)));
  return series * std::bit_cast<float>(std::bit_cast<std::uint32_t>(rounded) << 23U);
}

// factor / (1 + e^-x), to about 3e-7, and 0 for x below -80.
inline float times_sigmoid(float factor, float x) {
  const float small = decay(x);
  const std::int32_t negative = std::bit_cast<std::int32_t>(x) >> 31;
  const auto share =
      std::bit_cast<float>((std::bit_cast<std::int32_t>(small) & negative & in_range_mask(x)) |
                           (std::bit_cast<std::int32_t>(1.0F) & ~negative));
  return factor * share / (1 + small);
}

// `0 * x` passes on a NaN or an infinity, so that broken numbers do not vanish.
inline float sigmoid(float x) { return times_sigmoid(1 + 0 * x, x); }

inline float silu(float x) { return times_sigmoid(x, x); }

// The approximation with tanh, written as a sigmoid of twice the argument.
inline float gelu(float x) { return times_sigmoid(x, 1.5957691F * (x + 0.044715F * x * x * x)); }

// cap * tanh(x / cap), to about 2e-7 * cap.
inline float soft_cap(float x, float cap) { return cap * (2 * sigmoid(x * (2 / cap)) - 1); }

// ln(1 + e^x).
float softplus(float x);

// The natural logarithm of a positive, finite number, to about 1e-15.
double logarithm(double x);

// base^exponent, to about 1e-14, for a base that is positive and an exponent from 0 to 1.
double power(float base, float exponent);

struct CosSin {
  double cos;
  double sin;
};

// To about 1e-16 for angles up to 2^31.
CosSin cos_sin(double angle);

}  // namespace nextok::runtime::native
