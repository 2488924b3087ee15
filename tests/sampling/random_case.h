#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "nextok/sampling.h"
#include "support/random.h"

namespace nextok::test {

enum class Shape : std::uint8_t {
  flat,
  peaked,
  neighbours,  // The best tokens side by side.
  all_equal,
  ties,
  ascending,
  descending,
  mostly_minus_infinity,
  mostly_very_low,  // Masked with a large finite number, as some runtimes do.
  extreme,          // Zeros of both signs, subnormals and the largest floats.
};
inline constexpr std::size_t kShapes = 10;

std::vector<float> random_row(Random& random, Shape shape, std::size_t size);

// Every input of a pick but the position, drawn to reach the corners.
struct RandomCase {
  RandomCase(std::uint64_t seed, std::size_t size);

  [[nodiscard]] Logits logits() const;

  LogitType type = LogitType::f32;
  std::vector<float> row;  // As widened from `halves`, if the type is not f32.
  std::vector<std::uint16_t> halves;
  SamplingSettings settings;
  std::vector<std::uint32_t> mask;
  std::vector<Token> prompt;
  std::vector<Token> reply;
};

}  // namespace nextok::test
