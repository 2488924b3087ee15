#pragma once

// The arithmetic of top_n_sigma, typical_p, XTC and dynamic temperature. As in arithmetic.h, stored
// seeds depend on every operation here, and on their order.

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

// For top_n_sigma's standard deviation: sums of each candidate's gap, score - best, and of its
// square. Id i is added to sum i % kGapSums, lower ids first, since vectors of any width can keep
// that order.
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

// weight * depth, where a candidate's depth is (best - score) / temperature, or minus its exponent.
// Every weight came from an f32, so it converts back exactly.
constexpr std::uint64_t moment_of(std::uint64_t weight, float exponent) {
  return static_cast<std::uint64_t>(static_cast<float>(weight) * -exponent);
}

// The integer sums that give the entropy of a set of candidates.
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

// The mass that typical_p's survivors must exceed, for a typical_p below 1.
inline std::uint64_t typical_mass(double typical_p, std::uint64_t total) {
  return std::min(static_cast<std::uint64_t>(typical_p * static_cast<double>(total)), total - 1);
}

// The least weight that XTC counts as a top choice, for a threshold up to 0.5.
inline std::uint64_t top_choice_weight(double threshold, std::uint64_t total) {
  return static_cast<std::uint64_t>(std::ceil(threshold * static_cast<double>(total)));
}

struct DynamicTemperature {
  double low = 0;
  double high = 0;
  double exponent = 1;

  // The totals are at temperature 1.
  [[nodiscard]] float of(const Totals& totals) const { return at(totals.entropy(), totals.count); }

  [[nodiscard]] float at(double entropy, std::size_t count) const {
    if (count == 1) {
      return 1;
    }
    const double share = std::min(entropy / ln(static_cast<double>(count)), 1.0);
    double power = exponent == 0 ? 1 : 0;
    if (share > 0) {
      const double x = std::max(exponent * ln(share), double{kLowestExponent});
      power = static_cast<double>(weight_of(static_cast<float>(x))) / kWeightOfBest;
    }
    return positive_temperature(low + (high - low) * power);
  }
};

}  // namespace nextok::sampling
