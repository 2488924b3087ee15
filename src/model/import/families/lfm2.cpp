// LFM2, in which most layers have a short convolution in place of attention.

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/import/families/families.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {
namespace {

// By default the width in config.json is that of a feed-forward with two matrices, and the real one
// has three of about the same size in all.
std::uint32_t read_lfm2_width(const Config& config) {
  const std::uint32_t given =
      config.count(config.has("block_ff_dim") ? "block_ff_dim" : "intermediate_size");
  if (!config.flag("block_auto_adjust_ff_dim")) {
    return given;
  }
  double width = std::floor(2.0 * given / 3);
  const char* multiplier = "block_ffn_dim_multiplier";
  if (config.has(multiplier) || !config.mentions(multiplier)) {
    const double multiple = config.count("block_multiple_of", 256);
    width = multiple * std::ceil(std::floor(config.positive(multiplier, 1) * width) / multiple);
  }
  return static_cast<std::uint32_t>(
      std::clamp<double>(width, 1, std::numeric_limits<std::int32_t>::max()));
}

// The first checkpoints list the layers that attend, and have no layer_types.
std::vector<bool> read_convolution_layers(const Config& config, std::uint32_t layers) {
  const Json& attending = config["full_attn_idxs"];
  std::vector<bool> convolves(layers);
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    convolves[layer] =
        !attending.is_null() && std::count(attending.begin(), attending.end(), Json(layer)) == 0;
  }
  return config.layers_of_type({"conv"}, layers).value_or(convolves);
}

void add_short_convolution(Block& layer, std::uint32_t kernel) {
  const std::uint64_t hidden = layer.dimensions().hidden;
  layer.matrix("conv.in_proj", "shortconv.in_proj", {3 * hidden, hidden});
  layer.matrix("conv.conv", "shortconv.conv", {hidden, kernel}, {.keeps_f32 = true},
               Layout::convolution);
  layer.matrix("conv.out_proj", "shortconv.out_proj", {hidden, hidden});
}

void add_lfm2_attention(Block& layer) {
  const Dimensions& d = layer.dimensions();
  const std::uint64_t queries = std::uint64_t{d.heads} * d.head_size;
  const std::uint64_t keys = std::uint64_t{d.kv_heads} * d.head_size;
  layer.matrix("self_attn.q_proj", "attn_q", {queries, d.hidden});
  layer.matrix("self_attn.k_proj", "attn_k", {keys, d.hidden});
  layer.matrix("self_attn.v_proj", "attn_v", {keys, d.hidden});
  layer.matrix("self_attn.out_proj", "attn_output", {d.hidden, queries});
  layer.norm("self_attn.q_layernorm", "attn_q_norm", d.head_size);
  layer.norm("self_attn.k_layernorm", "attn_k_norm", d.head_size);
}

}  // namespace

ModelMap map_lfm2(Config& config) {
  config.set_defaults(R"({
    "num_key_value_heads": 8, "max_position_embeddings": 128000, "rope_theta": 1e6,
    "block_auto_adjust_ff_dim": true, "tie_word_embeddings": true})");
  config.refuse_if("conv_bias");
  Dimensions d = read_dimensions(config, read_lfm2_width(config));
  d.norm_epsilon = config.positive("norm_eps", 1e-5);
  ModelMap model("lfm2", d);
  model.tied_embeddings = config.flag("tie_embedding");
  add_rope(model, config);
  const std::uint32_t kernel = config.count("conv_L_cache", 3);
  model.set("shortconv.l_cache", kernel);

  const std::vector<bool> convolves = read_convolution_layers(config, d.layers);
  std::vector<std::int32_t> kv_heads;  // A layer with none is a convolution.
  for (std::uint32_t index = 0; index < d.layers; ++index) {
    kv_heads.push_back(convolves[index] ? 0 : static_cast<std::int32_t>(d.kv_heads));
    Block layer(model, index);
    layer.norm("operator_norm", "attn_norm");
    if (convolves[index]) {
      add_short_convolution(layer, kernel);
    } else {
      add_lfm2_attention(layer);
    }
    layer.norm("ffn_norm", "ffn_norm");
    layer.matrix("feed_forward.w1", "ffn_gate", {d.feed_forward, d.hidden});
    layer.matrix("feed_forward.w3", "ffn_up", {d.feed_forward, d.hidden});
    layer.matrix("feed_forward.w2", "ffn_down", {d.hidden, d.feed_forward});
  }
  model.set("attention.head_count_kv", kv_heads);
  add_output(model, "model.embedding_norm", "token_embd_norm");
  return model;
}

}  // namespace nextok::model
