#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

// Arithmetic that gives the same bits on every CPU and with every C library. exact_math-inl.h has
// the same on vectors.
namespace nextok::base {

// Adding this to a float below 2^22 rounds it to an integer, ties to even, in the sum's low bits.
inline constexpr float kRounder = 0x1.8p23F;

// a * b + c, rounded once. The C library's is very slow without the instruction, and some are
// wrong.
inline float fma(float a, float b, float c) {
#if defined(__FMA__) || defined(__aarch64__)
  return __builtin_fmaf(a, b, c);
#else
  // The product is exact in a double. If the sum is not, it is rounded to the neighbour whose last
  // bit is odd, which cannot lie halfway between two floats, so rounding again does no harm.
  const double product = double{a} * b;
  const double sum = product + c;
  const double kept = sum - product;
  const double error = (product - (sum - kept)) + (c - kept);
  const auto bits = std::bit_cast<std::uint64_t>(sum);
  const std::uint64_t inexact = std::abs(error) > 0 ? 1 : 0;
  const std::uint64_t overshot = ((bits ^ std::bit_cast<std::uint64_t>(error)) >> 63U) & inexact;
  return static_cast<float>(std::bit_cast<double>((bits - overshot) | inexact));
#endif
}

// A long sum adds term i to partial sum i % 16, which vectors of any width up to 16 can do.
using PartialSums = std::array<float, 16>;

// Adds the upper half to the lower half, until one number is left.
template <std::size_t kCount>
float total(std::array<float, kCount> sums) {
  for (std::size_t half = sums.size() / 2; half != 0; half /= 2) {
    for (std::size_t index = 0; index < half; ++index) {
      sums[index] += sums[index + half];
    }
  }
  return sums[0];
}

inline float sum(std::span<const float> terms) {
  PartialSums sums = {};
  for (std::size_t index = 0; index < terms.size(); ++index) {
    sums[index % sums.size()] += terms[index];
  }
  return total(sums);
}

// ln(2)^n / n!, highest power first.
inline constexpr std::array<float, 7> kExp2Series = {
    1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1.0F};
inline constexpr float kLeastExponent = -64;

// 2^x for x <= 0, to about 2e-7. Below 2^-64 it is 0, which keeps slow subnormals out of sums.
inline float exp2(float x) {
  const float shifted = x + (kRounder + 127);
  const float fraction = x - (shifted - (kRounder + 127));
  float series = kExp2Series[0];
  for (std::size_t term = 1; term < kExp2Series.size(); ++term) {
    series = fma(series, fraction, kExp2Series[term]);
  }
  const auto power = std::bit_cast<float>(std::bit_cast<std::uint32_t>(shifted) << 23U);
  return x < kLeastExponent ? 0 : series * power;
}

}  // namespace nextok::base
