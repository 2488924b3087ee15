#include "runtime/native/row_steps.h"

#include <cmath>

#include "base/exact_math.h"
#include "runtime/native/elementary.h"

namespace nextok::runtime::native {
namespace {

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

}  // namespace

void add(std::span<const float> values, std::span<float> row) {
  for (std::size_t column = 0; column < values.size(); ++column) {
    row[column] += values[column];
  }
}

void rms_norm(std::span<const float> row, std::span<const float> norm_weights, float epsilon,
              std::span<float> out) {
  // The remainder has a loop of its own, so that the compiler vectorises the first.
  base::PartialSums sums = {};
  std::size_t column = 0;
  for (; column + sums.size() <= row.size(); column += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) {
      sums[lane] += row[column + lane] * row[column + lane];
    }
  }
  for (; column < row.size(); ++column) {
    sums[column % sums.size()] += row[column] * row[column];
  }
  const float scale = 1 / std::sqrt(base::total(sums) / static_cast<float>(row.size()) + epsilon);
  for (column = 0; column < row.size(); ++column) {
    out[column] = row[column] * scale * norm_weights[column];
  }
}

// Frequencies and angles are rounded to floats where transformers rounds them, since that is what
// models are trained with, and the difference grows with the position.
Rope::Rope(const Architecture& shape, std::span<const float> divisors)
    : pairs_neighbours_(shape.family == Family::llama) {
  for (std::size_t pair = 0; pair < shape.head_size / 2; ++pair) {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(shape.head_size);
    const auto period = static_cast<float>(power(shape.rope_base, exponent));
    frequencies_.push_back(1 / period / shape.rope_linear_factor /
                           (divisors.empty() ? 1 : divisors[pair]));
  }
}

void Rope::fill_angles(std::size_t position, std::span<float> angles) const {
  for (std::size_t pair = 0; pair < frequencies_.size(); ++pair) {
    const auto [cos, sin] = cos_sin(static_cast<float>(position) * frequencies_[pair]);
    angles[pair] = static_cast<float>(cos);
    angles[frequencies_.size() + pair] = static_cast<float>(sin);
  }
}

void Rope::apply(std::span<const float> angles, std::span<float> head) const {
  if (pairs_neighbours_) {
    rotate_pairs<2>(angles, head.data(), &head[1]);
  } else {
    rotate_pairs<1>(angles, head.data(), &head[head.size() / 2]);
  }
}

}  // namespace nextok::runtime::native
