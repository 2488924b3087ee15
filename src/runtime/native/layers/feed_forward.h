#pragma once

#include "runtime/native/pass.h"

namespace nextok::runtime::native {

// A gated feed-forward layer: down(activation(gate(x)) * up(x)).
struct FeedForward {
  Activation activation = Activation::silu;
  Projection gate = {};
  Projection up = {};
  Projection down = {};

  void run(Pass& pass) const;
  // The second half, for a caller that has multiplied the input by `gate` and `up`.
  void finish(Pass& pass, Activations& gates, Activations& ups) const;
};

}  // namespace nextok::runtime::native
