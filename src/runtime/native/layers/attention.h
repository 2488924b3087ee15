#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/native/pass.h"

namespace nextok::runtime::native {

// Grouped-query attention, over all earlier tokens or a sliding window of them.
struct Attention {
  std::size_t heads = 0;
  std::size_t kv_heads = 0;
  std::size_t head_size = 0;
  std::size_t window = 0;           // 0 is none.
  std::optional<float> scale = {};  // Of the scores; 1 / sqrt(head_size) by default.

  // Each head's query is followed by a gate, whose sigmoid multiplies the head's output.
  bool is_gated = false;
  // An earlier block, whose cache this layer reads. It then has no keys or values of its own.
  std::optional<std::size_t> cache_block = {};

  Projection query = {};
  Projection key = {};
  Projection value = {};  // If it is empty, the keys' projection gives the values too.
  Projection output = {};

  std::vector<float> query_norm = {};
  std::vector<float> key_norm = {};
  bool normalises_values = false;
  std::shared_ptr<const Rope> rope = {};  // Null in a layer that is blind to positions.

  // Queries are scaled by 1 + query_growth * ln(1 + floor(position / query_growth_period)).
  float query_growth = 0;
  std::size_t query_growth_period = 1;

  [[nodiscard]] std::unique_ptr<LayerState> new_state(const StateOptions& options) const;
  void run(Pass& pass) const;
};

}  // namespace nextok::runtime::native
