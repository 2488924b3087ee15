#include "runtime/native/row_steps.h"

#include <cmath>
#include <cstddef>

#include "base/exact_math.h"

namespace nextok::runtime::native {
namespace {

float sum_of_squares(std::span<const float> row) {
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
  return base::total(sums);
}

}  // namespace

void add(std::span<const float> values, std::span<float> row) {
  for (std::size_t column = 0; column < values.size(); ++column) {
    row[column] += values[column];
  }
}

void multiply(std::span<const float> factors, std::span<float> row) {
  for (std::size_t column = 0; column < factors.size(); ++column) {
    row[column] *= factors[column];
  }
}

void scale(float factor, std::span<float> row) {
  if (factor != 1) {
    for (float& value : row) {
      value *= factor;
    }
  }
}

void rms_norm(std::span<const float> row, std::span<const float> norm_weights, float epsilon,
              std::span<float> out) {
  const float factor =
      1 / std::sqrt(sum_of_squares(row) / static_cast<float>(row.size()) + epsilon);
  for (std::size_t column = 0; column < row.size(); ++column) {
    out[column] = row[column] * factor * (norm_weights.empty() ? 1 : norm_weights[column]);
  }
}

void l2_norm(std::span<float> row, float epsilon, float length) {
  scale(length / std::sqrt(sum_of_squares(row) + epsilon), row);
}

}  // namespace nextok::runtime::native
