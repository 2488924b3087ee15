#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/native/architecture.h"

// The steps of a layer that work on one token's row. They are too cheap to need SIMD kernels.
namespace nextok::runtime::native {

// Adds `values` to the start of `row`; an absent bias is empty, and adds nothing.
void add(std::span<const float> values, std::span<float> row);

// RMS normalisation. `out` may be `row`.
void rms_norm(std::span<const float> row, std::span<const float> norm_weights, float epsilon,
              std::span<float> out);

// Rope position embedding.
class Rope {
 public:
  Rope(const Architecture& shape, std::span<const float> divisors);

  // Fills `angles`, of a head's size, with the cosines and then the sines for a position.
  void fill_angles(std::size_t position, std::span<float> angles) const;
  void apply(std::span<const float> angles, std::span<float> head) const;

 private:
  std::vector<float> frequencies_;
  bool pairs_neighbours_;  // Llama's GGUF does; Qwen pairs the two halves of a head.
};

}  // namespace nextok::runtime::native
