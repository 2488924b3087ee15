#pragma once

#include <cstddef>
#include <vector>

#include "runtime/native/pass.h"

namespace nextok::runtime::native {

// Gemma 4's second embedding. Each layer gets a short vector for each token, made of a row of a
// table and a projection of the token's embedding, and adds output(gelu(gate(x)) * vector).
struct PerLayerInput {
  Matrix table = {};  // The vectors of all layers, side by side.
  std::size_t first_column = 0;
  Projection from_embedding = {};
  std::vector<float> norm = {};  // For that projection.
  Projection gate = {};
  Projection output = {};

  void run(Pass& pass) const;
};

}  // namespace nextok::runtime::native
