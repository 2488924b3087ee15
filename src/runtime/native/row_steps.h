#pragma once

#include <span>

// The steps of a layer that work on one token's row. They are too cheap to need SIMD kernels.
namespace nextok::runtime::native {

// Adds `values` to the start of `row`; an absent bias is empty, and adds nothing.
void add(std::span<const float> values, std::span<float> row);
void multiply(std::span<const float> factors, std::span<float> row);
void scale(float factor, std::span<float> row);

// RMS normalisation, with weights or without. `out` may be `row`.
void rms_norm(std::span<const float> row, std::span<const float> norm_weights, float epsilon,
              std::span<float> out);

// Scales a row to the given Euclidean length.
void l2_norm(std::span<float> row, float epsilon, float length);

}  // namespace nextok::runtime::native
