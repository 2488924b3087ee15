#pragma once

// The arithmetic of docs/more-samplers.md. As in arithmetic.h, stored seeds depend on every
// operation here, and on their order.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "sampling/arithmetic.h"

namespace nextok::sampling {

constexpr float positive_temperature(double temperature) {
  constexpr double kSmallestNormal = std::numeric_limits<float>::min();
  return static_cast<float>(std::clamp(temperature, kSmallestNormal, double{kHighestScore}));
}

// The nearest f32, except that a positive setting never becomes 0, which would turn it off.
constexpr float rounded_setting(double value) {
  constexpr double kSmallest = std::numeric_limits<float>::denorm_min();
  return static_cast<float>(value > 0 ? std::max(value, kSmallest) : value);
}

// Sums of the candidates' gaps from the best score, and of their squares. Id i goes to sum
// i % kGapSums, lower ids first: one order, which vectors of any width can keep.
inline constexpr std::size_t kGapSums = 16;

struct GapSums {
  std::array<double, kGapSums> gaps = {};
  std::array<double, kGapSums> squares = {};

  [[nodiscard]] double deviation(std::size_t count) const {
    double gap = 0;
    double square = 0;
    for (std::size_t i = 0; i < kGapSums; ++i) {
      gap += gaps[i];
      square += squares[i];
    }
    const double mean = gap / static_cast<double>(count);
    return std::sqrt(std::max(square / static_cast<double>(count) - mean * mean, 0.0));
  }
};

// A candidate's depth is minus its exponent. A weight is a whole f32, so it converts exactly.
constexpr std::uint64_t moment_of(std::uint64_t weight, float exponent) {
  return static_cast<std::uint64_t>(static_cast<float>(weight) * -exponent);
}

// What a softmax needs of some candidates, in integers.
struct Totals {
  std::size_t count = 0;
  std::uint64_t mass = 0;    // Of weight_of().
  std::uint64_t moment = 0;  // Of moment_of().

  [[nodiscard]] double mean_depth() const {
    return static_cast<double>(moment) / static_cast<double>(mass);
  }
  [[nodiscard]] double entropy() const {
    return ln(static_cast<double>(mass) / kWeightOfBest) + mean_depth();
  }
};

// The sum that typical_p's band must pass, for a typical_p below 1.
inline std::uint64_t typical_mass(double typical_p, std::uint64_t total) {
  return std::min(static_cast<std::uint64_t>(typical_p * static_cast<double>(total)), total - 1);
}

// The least weight of a top choice, for a threshold up to 0.5.
inline std::uint64_t top_choice_weight(double threshold, std::uint64_t total) {
  return static_cast<std::uint64_t>(std::ceil(threshold * static_cast<double>(total)));
}

struct DynamicTemperature {
  double low = 0;
  double high = 0;
  double exponent = 1;

  // The totals are at temperature 1.
  [[nodiscard]] float of(const Totals& totals) const {
    if (totals.count == 1) {
      return 1;
    }
    const double share = std::min(totals.entropy() / ln(static_cast<double>(totals.count)), 1.0);
    double power = exponent == 0 ? 1 : 0;
    if (share > 0) {
      const double x = std::max(exponent * ln(share), double{kLowestExponent});
      power = static_cast<double>(weight_of(static_cast<float>(x))) / kWeightOfBest;
    }
    return positive_temperature(low + (high - low) * power);
  }
};

// A longer repeat counts as this long, so that finding repeats takes fixed memory.
inline constexpr std::size_t kLongestRepeat = 65'536;

// multiplier * base^excess, for a base of 1 or more. It never falls as the excess grows.
constexpr float dry_penalty(float multiplier, float base, std::size_t excess) {
  double power = 1;
  for (double square = base; excess != 0; excess /= 2) {
    power = excess % 2 == 1 ? power * square : power;
    square = std::min(square * square, double{kHighestScore});
  }
  const double penalty = double{multiplier} * std::min(power, double{kHighestScore});
  return static_cast<float>(std::min(penalty, double{kHighestScore}));
}

}  // namespace nextok::sampling
