#pragma once

// The arithmetic that defines a pick. Stored seeds depend on every operation and constant here,
// and the kernels repeat them in the same order. Nothing may be fused or reordered.
//
// The CUDA kernels call these same functions. Device code cannot refer to a host constant, only
// copy it, which is why some are copied before they are indexed or passed by reference.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

// Device code can call constexpr functions. This marks the ones that cannot be constexpr.
#ifdef __CUDACC__
#define NEXTOK_HOST_DEVICE __host__ __device__
#else
#define NEXTOK_HOST_DEVICE
#endif

namespace nextok::sampling {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
// A score is a logit after bias and penalties, and a candidate is a token that can still be picked.
inline constexpr float kNoCandidate = -kInfinity;
inline constexpr float kHighestScore = std::numeric_limits<float>::max();
inline constexpr float kLowestScore = -kHighestScore;

constexpr float saturate(float score) {
  return std::clamp(score, float{kLowestScore}, float{kHighestScore});
}

struct Penalties {
  float repetition = 1;
  float frequency = 0;
  float presence = 0;
};

constexpr float penalize(float score, const Penalties& penalties, bool repeated,
                         std::uint32_t count) {
  if (repeated) {
    score = saturate(score <= 0 ? score * penalties.repetition : score / penalties.repetition);
  }
  if (count > 0) {
    const float penalty = static_cast<float>(count) * penalties.frequency + penalties.presence;
    score = saturate(score - penalty);
  }
  return score;
}

// A weight is an unnormalised probability as an integer, so that sums are exact in any order. The
// best candidate weighs 2^44, and a sum of weights is called a mass.
inline constexpr int kWeightBits = 44;
inline constexpr float kWeightOfBest = 0x1p44F;

// exp(-31) * 2^44 is below 1, so this exponent and all lower ones weigh 0.
inline constexpr float kLowestExponent = -31;

inline constexpr float kLog2E = 0x1.715476p0F;
inline constexpr float kLn2High = 0x1.62e4p-1F;  // Short, so that its product with n is exact.
inline constexpr float kLn2Low = 0x1.7f7d1cp-20F;
// Adding this rounds a small number to an integer, which lands in the sum's low bits.
inline constexpr float kRounder = 0x1.8p23F;
// exp(r) for |r| <= ln(2) / 2, highest power first: a minimax fit, good to 1.1e-7.
inline constexpr std::array<float, 6> kExpPolynomial = {
    0x1.10625ep-7F, 0x1.572a46p-5F, 0x1.5557bp-3F, 0x1.fffdfcp-2F, 1, 1};

constexpr float exponent_of(float score, float best, float temperature) {
  return std::max((score - best) / temperature, float{kLowestExponent});
}

// floor(exp(x) * 2^44), for x from kLowestExponent to 0.
constexpr std::uint64_t weight_of(float x) {
  const float rounded = x * kLog2E + kRounder;
  const float n = rounded - kRounder;
  const float r = (x - n * kLn2High) - n * kLn2Low;
  constexpr auto kPolynomial = kExpPolynomial;
  float power = kPolynomial[0];
  for (std::size_t i = 1; i < kPolynomial.size(); ++i) {
    power = power * r + kPolynomial[i];
  }
  const std::uint32_t scale = (std::bit_cast<std::uint32_t>(rounded) + kWeightBits) << 23U;
  return static_cast<std::uint64_t>(
      std::bit_cast<float>(std::bit_cast<std::uint32_t>(power) + scale));
}

// The running sum at which top_p's nucleus is complete, for a top_p below 1.
NEXTOK_HOST_DEVICE inline std::uint64_t nucleus_mass(double top_p, std::uint64_t total) {
  const auto mass = static_cast<std::uint64_t>(std::ceil(top_p * static_cast<double>(total)));
  return std::clamp<std::uint64_t>(mass, 1, total);
}

// The natural logarithm of a positive, finite number, good to a few units in the last place.
constexpr double ln(double x) {
  constexpr std::uint64_t kMantissa = (std::uint64_t{1} << 52U) - 1;
  const bool subnormal = x < std::numeric_limits<double>::min();
  const auto bits = std::bit_cast<std::uint64_t>(subnormal ? x * 0x1p54 : x);
  int exponent = static_cast<int>(bits >> 52U) - (subnormal ? 1077 : 1023);
  auto mantissa = std::bit_cast<double>((bits & kMantissa) | std::bit_cast<std::uint64_t>(1.0));
  if (mantissa > 0x1.6a09e667f3bcdp0) {  // The square root of 2.
    mantissa *= 0.5;
    ++exponent;
  }
  // ln(m) = 2 atanh(f) = 2 (f + f^3 / 3 + f^5 / 5 + ...)
  const double f = (mantissa - 1) / (mantissa + 1);
  const double square = f * f;
  double series = 0;
  for (int odd = 21; odd >= 1; odd -= 2) {
    series = series * square + 1.0 / odd;
  }
  return exponent * 0x1.62e42fefa39efp-1 + 2 * f * series;
}

constexpr double gumbel_value(float score, float best, float temperature, double uniform) {
  return (double{score} - double{best}) / double{temperature} - ln(-ln(uniform));
}

}  // namespace nextok::sampling
