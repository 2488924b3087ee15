#pragma once

#include "model/import/model_map.h"

// What Gemma 3 and Gemma 4 have in common.
namespace nextok::model {

// Fills in the defaults, and refuses what neither maps.
Dimensions read_gemma_dimensions(Config& config);

// The cap on the logits, and the rope of the layers that have a window.
void add_gemma_keys(ModelMap& model, const Config& config);

// A layer's norms before and after both of its halves, and its feed-forward.
void add_gemma_norms_and_mlp(Block& layer, std::uint64_t width);

}  // namespace nextok::model
