#include "runtime/native/layers/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/native/elementary.h"

namespace nextok::runtime::native {
namespace {

// Gemma 4 stops some pairs from turning by dividing their frequencies by 1e30. What is left would
// only make slow subnormal numbers.
constexpr float kLeastFrequency = 1e-25F;

template <std::size_t Stride>
void rotate_pairs(std::span<const float> angles, float* __restrict first,
                  float* __restrict second) {
  const std::size_t pairs = angles.size() / 2;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    const float x = first[pair * Stride];
    const float y = second[pair * Stride];
    first[pair * Stride] = x * angles[pair] - y * angles[pairs + pair];
    second[pair * Stride] = y * angles[pair] + x * angles[pairs + pair];
  }
}

// How much of YaRN's slowing a pair gets, from 0 to 1.
float slowed_share(const RopeRule& rule, const Yarn& yarn, std::size_t pair) {
  const auto channels = static_cast<double>(rule.rotated);
  const auto pair_that_turns = [&](float turns) {
    const double period =
        static_cast<double>(yarn.original_context) / (2 * std::numbers::pi * turns);
    return channels * logarithm(period) / (2 * logarithm(rule.base));
  };
  double low = pair_that_turns(yarn.fast_turns);
  double high = pair_that_turns(yarn.slow_turns);
  low = std::max(yarn.rounds_limits ? std::floor(low) : low, 0.0);
  high = std::min(yarn.rounds_limits ? std::ceil(high) : high, channels - 1);
  const double range = high == low ? 0.001 : high - low;
  return static_cast<float>(std::clamp((static_cast<double>(pair) - low) / range, 0.0, 1.0));
}

}  // namespace

// Frequencies and angles are rounded to floats where transformers rounds them, since that is what
// models are trained with, and the difference grows with the position.
Rope::Rope(const RopeRule& rule) : pairing_(rule.pairing), amplitude_(rule.amplitude) {
  for (std::size_t pair = 0; pair < rule.rotated / 2; ++pair) {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(rule.rotated);
    const auto period = static_cast<float>(power(rule.base, exponent));
    float frequency =
        1 / period / rule.linear_factor / (rule.divisors.empty() ? 1 : rule.divisors[pair]);
    if (rule.yarn) {
      const float slowed = slowed_share(rule, *rule.yarn, pair);
      frequency = frequency / rule.yarn->factor * slowed + frequency * (1 - slowed);
    }
    frequencies_.push_back(std::abs(frequency) < kLeastFrequency ? 0 : frequency);
  }
}

void Rope::fill_angles(std::size_t position, std::span<float> angles) const {
  for (std::size_t pair = 0; pair < frequencies_.size(); ++pair) {
    const float angle = static_cast<float>(position) * frequencies_[pair];
    const auto [cos, sin] = angle == 0 ? CosSin{1, 0} : cos_sin(angle);
    angles[pair] = static_cast<float>(cos) * amplitude_;
    angles[frequencies_.size() + pair] = static_cast<float>(sin) * amplitude_;
  }
}

void Rope::apply(std::span<const float> angles, std::span<float> head) const {
  if (pairing_ == Pairing::neighbours) {
    rotate_pairs<2>(angles, head.data(), &head[1]);
  } else {
    rotate_pairs<1>(angles, head.data(), &head[frequencies_.size()]);
  }
}

}  // namespace nextok::runtime::native
