#pragma once

#include <memory>

#include "runtime/native/layers/convolution.h"

namespace nextok::runtime::native {

// LFM2's mixer: output(output_gate(x) * convolution(input_gate(x) * value(x))).
struct ShortConv {
  Projection input_gate = {};
  Projection output_gate = {};
  Projection value = {};
  Convolution convolution = {};
  Projection output = {};

  [[nodiscard]] std::unique_ptr<LayerState> new_state(const StateOptions& options) const;
  void run(Pass& pass) const;
};

}  // namespace nextok::runtime::native
