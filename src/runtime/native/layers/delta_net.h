#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/native/layers/convolution.h"

namespace nextok::runtime::native {

// A gated delta net, Qwen3.5's linear attention. Each value head has a matrix S. For each token:
//
//   S = decay * S + key * (beta * (value - decay * S'key))';   output = S'query
//
// Value head h has the query and the key of head h % key_heads.
struct DeltaNet {
  std::size_t key_heads = 0;
  std::size_t value_heads = 0;
  std::size_t key_size = 0;
  std::size_t value_size = 0;

  Projection query_key_value = {};
  Convolution convolution = {};  // Over those three, followed by SiLU.
  Projection beta = {};
  // decay = exp(decay_rate * softplus(alpha + time_bias)), with a rate below 0 for each value head.
  Projection alpha = {};
  std::vector<float> time_bias = {};
  std::vector<float> decay_rate = {};

  // Each head's output is normalised, and multiplied by the SiLU of its gate.
  std::vector<float> norm = {};
  Projection gate = {};
  Projection output = {};

  [[nodiscard]] std::unique_ptr<LayerState> new_state(const StateOptions& options) const;
  void run(Pass& pass) const;
};

}  // namespace nextok::runtime::native
