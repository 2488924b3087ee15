#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/native/architecture.h"

// The steps of a layer that take one token's row at a time, and too little of it to need kernels.
namespace nextok::runtime::native {

// Adds `values` to the start of `row`; an absent bias is empty, and adds nothing.
void add(std::span<const float> values, std::span<float> row);

// RMS normalisation. `out` may be `row`.
void normalize(std::span<const float> row, std::span<const float> gains, float epsilon,
               std::span<float> out);

// Rotary position embedding.
class Rotary {
 public:
  Rotary(const Architecture& shape, std::span<const float> divisors);

  // Fills `turn`, of a head's size, with the cosines and then the sines of a position's angles.
  void find_turn(std::size_t position, std::span<float> turn) const;
  void rotate(std::span<const float> turn, std::span<float> head) const;

 private:
  std::vector<float> frequencies_;
  bool pairs_neighbours_;  // Llama's GGUF does; Qwen pairs the two halves of a head.
};

}  // namespace nextok::runtime::native
