#include "model/import/families/layers.h"

#include <fmt/format.h>

#include <algorithm>

namespace nextok::model {

void add_attention(Block& layer, const Attention& attention) {
  const Dimensions& d = layer.dimensions();
  const std::uint64_t queries = std::uint64_t{d.heads} * d.head_size;
  const std::uint64_t keys = std::uint64_t{d.kv_heads} * d.head_size;
  const Transpose order = {.outer = attention.rotates_neighbours ? 2U : 1U,
                           .inner = d.head_size / 2};
  layer.linear("self_attn.q_proj", "attn_q", {attention.gated ? 2 * queries : queries, d.hidden},
               attention.qkv_bias, order);
  layer.linear("self_attn.k_proj", "attn_k", {keys, d.hidden}, attention.qkv_bias, order);
  layer.linear("self_attn.v_proj", "attn_v", {keys, d.hidden}, attention.qkv_bias);
  layer.linear("self_attn.o_proj", "attn_output", {d.hidden, queries}, attention.output_bias);
  if (attention.qk_norms) {
    layer.norm("self_attn.q_norm", "attn_q_norm", d.head_size);
    layer.norm("self_attn.k_norm", "attn_k_norm", d.head_size);
  }
}

void add_mlp(Block& layer, std::uint64_t width, bool has_bias) {
  const std::uint64_t hidden = layer.dimensions().hidden;
  layer.linear("mlp.gate_proj", "ffn_gate", {width, hidden}, has_bias);
  layer.linear("mlp.up_proj", "ffn_up", {width, hidden}, has_bias);
  layer.linear("mlp.down_proj", "ffn_down", {hidden, width}, has_bias);
}

Experts add_expert_keys(ModelMap& model, const Config& config) {
  // Both of these put dense layers among those with experts.
  config.allow_only("decoder_sparse_step", {1});
  config.allow_only("mlp_only_layers", {Json::array()});
  const Experts experts = {
      .count = config.count(config.has("num_local_experts") ? "num_local_experts" : "num_experts"),
      .width = config.count("moe_intermediate_size")};
  const std::uint32_t used = config.count("num_experts_per_tok");
  if (used > experts.count) {
    config.reject("num_experts_per_tok", fmt::format("at most {}", experts.count));
  }
  model.set("expert_count", experts.count);
  model.set("expert_used_count", used);
  model.set("expert_feed_forward_length", experts.width);
  return experts;
}

void add_experts(Block& layer, const Experts& experts) {
  const std::uint64_t hidden = layer.dimensions().hidden;
  const auto add_stack = [&](const std::string& part, const std::string& stack, Layout layout,
                             std::uint64_t rows, std::uint64_t columns) {
    layer.tensor({.from = "mlp.experts." + stack,
                  .to = "ffn_" + part + "_exps.weight",
                  .shape = {experts.count, rows, columns},
                  .layout = layout,
                  .each_expert = "mlp.experts.{}." + part + "_proj.weight"});
  };
  layer.matrix("mlp.gate", "ffn_gate_inp", {experts.count, hidden}, {.keeps_f32 = true});
  add_stack("gate", "gate_up_proj", Layout::first_half, experts.width, hidden);
  add_stack("up", "gate_up_proj", Layout::second_half, experts.width, hidden);
  add_stack("down", "down_proj", Layout::plain, hidden, experts.width);
}

void add_window(ModelMap& model, std::uint32_t size, const std::vector<bool>& windowed) {
  if (std::ranges::count(windowed, true) == 0) {
    return;
  }
  if (size == 0) {
    refuse_import("the layer type \"sliding_attention\" in a model that uses no sliding_window");
  }
  model.set("attention.sliding_window", size);
  if (std::ranges::count(windowed, false) != 0) {
    model.set("attention.sliding_window_pattern", windowed);
  }
}

void add_window_everywhere(ModelMap& model, const Config& config, std::uint32_t size) {
  const std::vector<bool> windowed(model.dimensions.layers, size != 0);
  if (config.layers_of_type({"sliding_attention"}, model.dimensions.layers).value_or(windowed) !=
      windowed) {
    refuse_import(fmt::format("the layer_types {}, where {} layer has a sliding window",
                              excerpt(config["layer_types"]), size != 0 ? "every" : "no"));
  }
  add_window(model, size, windowed);
}

void add_output(ModelMap& model, const std::string& norm, const std::string& gguf_norm) {
  Block whole(model, "", "");
  whole.norm(norm, gguf_norm);
  whole.matrix("lm_head", "output", {model.dimensions.vocabulary, model.dimensions.hidden});
}

void add_llama_layers(ModelMap& model, const Attention& attention, bool mlp_bias) {
  for (std::uint32_t index = 0; index < model.dimensions.layers; ++index) {
    Block layer(model, index);
    layer.norm("input_layernorm", "attn_norm");
    add_attention(layer, attention);
    layer.norm("post_attention_layernorm", "ffn_norm");
    add_mlp(layer, model.dimensions.feed_forward, mlp_bias);
  }
  add_output(model);
}

Attention llama_attention(const Config& config) {
  const bool bias = config.flag("attention_bias");
  return {.qkv_bias = bias, .output_bias = bias, .rotates_neighbours = true};
}

void require_silu(const Config& config) { config.allow_only("hidden_act", {"silu", "swish"}); }

}  // namespace nextok::model
