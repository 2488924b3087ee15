#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/native/layers/attention.h"
#include "runtime/native/layers/delta_net.h"
#include "runtime/native/layers/experts.h"
#include "runtime/native/layers/feed_forward.h"
#include "runtime/native/layers/per_layer_input.h"
#include "runtime/native/layers/short_conv.h"

// A model as the forward pass sees it: stacks of blocks, which a family puts together.
namespace nextok::runtime::native {

// Each kind has run(Pass&). One that remembers tokens also has new_state(const StateOptions&).
using Layer = std::variant<Attention, DeltaNet, ShortConv, FeedForward, Experts, PerLayerInput>;

// A layer on the residual stream. What papers call a layer is two or three blocks.
struct Block {
  Residual residual;
  Layer layer;
};

struct Stack {
  Matrix embedding = {};
  std::vector<Block> blocks = {};
  Residual final = {};  // Only its input norm counts, which comes before `output`.
  Matrix output = {};

  // Two arguments, since GCC destroys an inner braced list twice if a later one throws.
  void add(Residual residual, Layer layer) {
    blocks.push_back({std::move(residual), std::move(layer)});
  }
  [[nodiscard]] LayerStates new_states(const StateOptions& options) const;
};

// A head for multi-token prediction. From the model's last hidden row and the token that was picked
// there, it predicts the token after that one, and gives a hidden row to go on from.
struct DraftHead {
  std::vector<float> token_norm = {};
  std::vector<float> hidden_norm = {};
  Projection join = {};  // Takes the token's embedding and the hidden row, side by side.
  Stack stack = {};
};

struct Model {
  std::size_t vocabulary = 0;
  std::size_t width = 0;
  std::size_t layers = 0;
  std::size_t trained_context = 0;
  float norm_epsilon = 0;

  float embedding_scale = 1;
  Stack stack = {};
  float logit_scale = 1;
  float logit_cap = 0;  // If not 0, a logit becomes cap * tanh(logit / cap).

  std::optional<DraftHead> draft_head = {};
  // Whether the context that it was loaded for made it take LongRoPE's long factors.
  bool has_long_rope = false;
};

}  // namespace nextok::runtime::native
