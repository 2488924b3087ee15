// Granite: Llama with four scales.

#include "model/import/families/families.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {
namespace {

ModelMap start_granite(Config& config, std::uint32_t feed_forward) {
  config.set_defaults(R"({"max_position_embeddings": 2048})");
  require_silu(config);
  ModelMap model("granite", read_dimensions(config, feed_forward));
  add_rope(model, config);
  add_window_everywhere(model, config, 0);
  model.set("attention.scale", config.positive("attention_multiplier", 1));
  model.set("embedding_scale", config.positive("embedding_multiplier", 1));
  model.set("residual_scale", config.positive("residual_multiplier", 1));
  model.set("logit_scale", config.positive("logits_scaling", 1));
  return model;
}

}  // namespace

ModelMap map_granite(Config& config) {
  ModelMap model = start_granite(config, config.count("intermediate_size"));
  add_llama_layers(model, llama_attention(config), config.flag("mlp_bias"));
  return model;
}

// Granite 4's dense models use this class too, with no Mamba layer and no experts.
ModelMap map_granite_hybrid(Config& config) {
  config.set_defaults(R"({
    "layer_types": ["mamba"], "num_local_experts": 8, "position_embedding_type": "nope"})");
  ModelMap model = start_granite(config, config.count("shared_intermediate_size", 1024));
  config.allow_only("num_local_experts", {0});
  config.allow_only("position_embedding_type", {"rope"});

  const Dimensions& d = model.dimensions;
  const Shape wide = {d.feed_forward, d.hidden};
  for (std::uint32_t index = 0; index < d.layers; ++index) {
    Block layer(model, index);
    layer.norm("input_layernorm", "attn_norm");
    add_attention(layer, llama_attention(config));
    layer.norm("post_attention_layernorm", "ffn_norm");
    layer.matrix("shared_mlp.input_linear", "ffn_gate", wide, {}, Layout::first_half);
    layer.matrix("shared_mlp.input_linear", "ffn_up", wide, {}, Layout::second_half);
    layer.matrix("shared_mlp.output_linear", "ffn_down", {d.hidden, d.feed_forward});
  }
  add_output(model);
  return model;
}

}  // namespace nextok::model
