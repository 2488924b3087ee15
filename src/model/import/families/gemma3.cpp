// Gemma 3, and the parts that Gemma 4 takes from it.

#include <algorithm>
#include <cmath>

#include "model/import/families/families.h"
#include "model/import/families/gemma.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {
namespace {

constexpr std::uint32_t kGemma3Period = 6;  // Every sixth layer sees the whole context.
constexpr std::uint32_t kGemma3LargestLayers = 62;

// A GGUF without this key is scaled by the head size, or in the 27B model by the width per head.
void add_gemma3_scale(ModelMap& model, const Config& config) {
  const Dimensions& d = model.dimensions;
  const std::uint32_t usual = d.layers == kGemma3LargestLayers ? d.hidden / d.heads : d.head_size;
  if (const double scalar = config.positive("query_pre_attn_scalar", 256); scalar != usual) {
    model.set("attention.scale", 1 / std::sqrt(scalar));
  }
}

void add_gemma3_window(ModelMap& model, const Config& config) {
  const std::uint32_t layers = model.dimensions.layers;
  const std::uint32_t period = config.count("sliding_window_pattern", kGemma3Period);
  const std::vector<bool> windowed =
      config.layers_of_type({"sliding_attention"}, layers).value_or(all_but_every(period, layers));
  if (std::ranges::count(windowed, true) == 0) {
    return;
  }
  model.set("attention.sliding_window", config.count("sliding_window", 4096));
  if (windowed != all_but_every(kGemma3Period, layers)) {
    model.set("attention.sliding_window_pattern", windowed);
  }
}

}  // namespace

Dimensions read_gemma_dimensions(Config& config) {
  config.set_defaults(R"({
    "hidden_size": 2304, "intermediate_size": 9216, "num_attention_heads": 8,
    "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 131072,
    "rope_theta": 1e6, "rope_local_base_freq": 1e4, "tie_word_embeddings": true})");
  config.allow_only("hidden_activation", {"gelu_pytorch_tanh"});
  config.allow_only("attn_logit_softcapping", {});
  // With "vision", only an image's tokens see each other.
  config.allow_only("use_bidirectional_attention", {false, "vision"});
  config.refuse_if("attention_bias");
  return read_dimensions(config);
}

void add_gemma_keys(ModelMap& model, const Config& config) {
  const Rope rope = read_rope(config, "sliding_attention", "rope_local_base_freq");
  refuse_partial_rotation(rope);
  if (rope.type != "default") {
    refuse_import("the rope scaling " + excerpt(rope.type) + " in layers that have a window");
  }
  model.set("rope.freq_base_swa", rope.base);
  if (config.has("final_logit_softcapping")) {
    model.set("final_logit_softcapping", config.positive("final_logit_softcapping"));
  }
}

void add_gemma_norms_and_mlp(Block& layer, std::uint64_t width) {
  layer.norm("input_layernorm", "attn_norm");
  layer.norm("post_attention_layernorm", "post_attention_norm");
  layer.norm("pre_feedforward_layernorm", "ffn_norm");
  add_mlp(layer, width);
  layer.norm("post_feedforward_layernorm", "post_ffw_norm");
}

ModelMap map_gemma3(Config& config) {
  config.set_defaults(R"({"vocab_size": 262208, "num_hidden_layers": 26})");
  ModelMap model("gemma3", read_gemma_dimensions(config));
  model.norms_add_one = true;
  const Rope rope = read_rope(config, "full_attention", "rope_theta");
  refuse_partial_rotation(rope);
  if (rope.type != "default" && rope.type != "linear") {
    refuse_rope_type(model, rope);
  }
  add_rope(model, config, rope);
  add_gemma_keys(model, config);
  add_gemma3_window(model, config);
  add_gemma3_scale(model, config);
  for (std::uint32_t index = 0; index < model.dimensions.layers; ++index) {
    Block layer(model, index);
    add_attention(layer, {.qk_norms = true});
    add_gemma_norms_and_mlp(layer, model.dimensions.feed_forward);
  }
  add_output(model);
  return model;
}

}  // namespace nextok::model
