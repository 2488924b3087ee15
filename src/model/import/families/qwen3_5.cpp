// Qwen3.5, with and without experts. Most layers have a gated delta net in place of attention.

#include <fmt/format.h>

#include <functional>

#include "model/import/families/families.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {
namespace {

struct DeltaNet {
  std::uint32_t key_heads;
  std::uint32_t key_size;
  std::uint32_t value_heads;
  std::uint32_t value_size;
  std::uint32_t kernel;
};

DeltaNet add_delta_net_keys(ModelMap& model, const Config& config) {
  const DeltaNet net = {.key_heads = config.count("linear_num_key_heads", 16),
                        .key_size = config.count("linear_key_head_dim", 128),
                        .value_heads = config.count("linear_num_value_heads", 32),
                        .value_size = config.count("linear_value_head_dim", 128),
                        .kernel = config.count("linear_conv_kernel_dim", 4)};
  if (net.value_heads % net.key_heads != 0) {
    config.reject("linear_num_value_heads", fmt::format("a multiple of {}", net.key_heads));
  }
  model.set("ssm.conv_kernel", net.kernel);
  model.set("ssm.state_size", net.key_size);
  model.set("ssm.group_count", net.key_heads);
  model.set("ssm.time_step_rank", net.value_heads);
  model.set("ssm.inner_size", net.value_heads * net.value_size);
  return net;
}

// transformers keeps the value heads of each key head together. In a GGUF, value head i belongs to
// key head i modulo their number.
void add_delta_net(Block& layer, const DeltaNet& net) {
  const std::uint64_t hidden = layer.dimensions().hidden;
  const std::uint64_t heads = net.value_heads;
  const std::uint64_t keys = std::uint64_t{net.key_heads} * net.key_size;
  const std::uint64_t values = heads * net.value_size;
  const Transpose by_head = {0, net.key_heads, heads / net.key_heads, 1};
  const Transpose by_value = {0, by_head.outer, by_head.inner, net.value_size};
  const Transpose after_keys = {2 * keys, by_head.outer, by_head.inner, net.value_size};
  layer.matrix("linear_attn.in_proj_qkv", "attn_qkv", {2 * keys + values, hidden},
               {.rows = after_keys});
  layer.matrix("linear_attn.in_proj_z", "attn_gate", {values, hidden}, {.rows = by_value});
  layer.matrix("linear_attn.in_proj_b", "ssm_beta", {heads, hidden}, {.rows = by_head});
  layer.matrix("linear_attn.in_proj_a", "ssm_alpha", {heads, hidden}, {.rows = by_head});
  layer.matrix("linear_attn.conv1d", "ssm_conv1d", {2 * keys + values, net.kernel},
               {.rows = after_keys, .keeps_f32 = true}, Layout::convolution);
  layer.tensor({"linear_attn.dt_bias", "ssm_dt.bias", {heads}, {.rows = by_head}});
  layer.tensor({"linear_attn.A_log",
                "ssm_a",
                {heads},
                {.rows = by_head, .values = ValueChange::negative_exp}});
  // This norm alone is stored as it is used.
  layer.tensor({"linear_attn.norm.weight", "ssm_norm.weight", {net.value_size}});
  layer.matrix("linear_attn.out_proj", "ssm_out", {hidden, values}, {.columns = by_value});
}

// The sections matter only for images, but llama.cpp needs them.
void add_rope_sections(ModelMap& model, const Rope& rope) {
  const Json usual = {11U, 11U, 10U};
  const Json& given = rope.parameters["mrope_section"];
  std::vector<std::int32_t> sections;
  for (const Json& size : given.is_null() ? usual : given) {
    if (!size.is_number_unsigned() || size > 65536U || sections.size() == 4) {
      rope.parameters.reject("mrope_section", "a list of up to four sizes");
    }
    sections.push_back(size.get<std::int32_t>());
  }
  sections.resize(4);
  model.set("rope.dimension_sections", sections);
}

ModelMap start_qwen3_5(const std::string& architecture, Config& config,
                       std::uint32_t feed_forward) {
  config.set_defaults(R"({
    "vocab_size": 248320, "num_attention_heads": 16, "head_dim": 256,
    "max_position_embeddings": 32768, "partial_rotary_factor": 0.25})");
  require_silu(config);
  config.refuse_if("attention_bias");
  config.allow_only("attn_output_gate", {true});
  config.allow_only("output_gate_type", {"silu", "swish"});
  ModelMap model(architecture, read_dimensions(config, feed_forward));
  model.norms_add_one = true;
  const Rope rope = read_rope(config);
  add_rope(model, config, rope);
  add_rope_sections(model, rope);
  return model;
}

// The multi-token prediction head is one more layer, with attention. A checkpoint that transformers
// saved has lost it, though its config.json still counts it.
void add_qwen3_5_layers(ModelMap& model, const Config& config,
                        const std::function<void(Block&)>& add_feed_forward) {
  const std::uint32_t trunk = model.dimensions.layers;
  const std::uint32_t interval = config.count("full_attention_interval", 4);
  std::vector<bool> recurrent =
      config.layers_of_type({"linear_attention"}, trunk).value_or(all_but_every(interval, trunk));
  const DeltaNet net = add_delta_net_keys(model, config);
  const auto add_layer = [&](Block layer, bool is_recurrent) {
    layer.norm("input_layernorm", "attn_norm");
    if (is_recurrent) {
      add_delta_net(layer, net);
    } else {
      add_attention(layer, {.qk_norms = true, .gated = true});
    }
    layer.norm("post_attention_layernorm", "post_attention_norm");
    add_feed_forward(layer);
  };
  for (std::uint32_t index = 0; index < trunk; ++index) {
    add_layer(Block(model, index), recurrent[index]);
  }
  add_output(model);

  if (config.has_mtp_tensors) {
    config.allow_only("mtp_num_hidden_layers", {0, 1});
    config.refuse_if("mtp_use_dedicated_embeddings");
    model.set("block_count", trunk + 1);
    model.set("nextn_predict_layers", std::uint32_t{1});
    recurrent.push_back(false);
    add_layer(Block(model, "mtp.layers.0.", fmt::format("blk.{}.", trunk)), false);
    Block head(model, "mtp.", fmt::format("blk.{}.nextn.", trunk));
    const std::uint64_t hidden = model.dimensions.hidden;
    head.norm("pre_fc_norm_embedding", "enorm");
    head.norm("pre_fc_norm_hidden", "hnorm");
    head.matrix("fc", "eh_proj", {hidden, 2 * hidden});
    head.norm("norm", "shared_head_norm");
  }
  model.set("attention.recurrent_layers", recurrent);
  model.set("full_attention_interval", interval);
}

}  // namespace

ModelMap map_qwen3_5(Config& config) {
  config.set_defaults(
      R"({"hidden_size": 4096, "num_hidden_layers": 32, "num_key_value_heads": 4})");
  const std::uint32_t width = config.count("intermediate_size", 12288);
  ModelMap model = start_qwen3_5("qwen35", config, width);
  add_qwen3_5_layers(model, config, [&](Block& layer) { add_mlp(layer, width); });
  return model;
}

ModelMap map_qwen3_5_moe(Config& config) {
  config.set_defaults(R"({
    "hidden_size": 2048, "num_hidden_layers": 40, "num_key_value_heads": 2, "num_experts": 256,
    "num_experts_per_tok": 8, "moe_intermediate_size": 512})");
  ModelMap model = start_qwen3_5("qwen35moe", config, config.count_or_zero("intermediate_size"));
  const Experts experts = add_expert_keys(model, config);
  const std::uint32_t hidden = model.dimensions.hidden;
  const std::uint32_t shared = config.count("shared_expert_intermediate_size", 512);
  model.set("expert_shared_feed_forward_length", shared);
  add_qwen3_5_layers(model, config, [&](Block& layer) {
    add_experts(layer, experts);
    layer.matrix("mlp.shared_expert_gate", "ffn_gate_inp_shexp", {1, hidden}, {.keeps_f32 = true});
    layer.matrix("mlp.shared_expert.gate_proj", "ffn_gate_shexp", {shared, hidden});
    layer.matrix("mlp.shared_expert.up_proj", "ffn_up_shexp", {shared, hidden});
    layer.matrix("mlp.shared_expert.down_proj", "ffn_down_shexp", {hidden, shared});
  });
  return model;
}

}  // namespace nextok::model
