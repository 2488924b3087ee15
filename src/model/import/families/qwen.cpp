// Qwen2, and Qwen3 with and without experts.

#include <fmt/format.h>

#include "model/import/families/families.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {
namespace {

ModelMap start_qwen(const std::string& architecture, Config& config) {
  config.set_defaults(R"({"max_position_embeddings": 32768, "max_window_layers": 28})");
  require_silu(config);
  ModelMap model(architecture, read_dimensions(config));
  add_rope(model, config);
  return model;
}

std::uint32_t qwen_window(const Config& config) {
  if (!config.flag("use_sliding_window")) {
    return 0;
  }
  return config.mentions("sliding_window") ? config.count_or_zero("sliding_window") : 4096;
}

// Without layer_types, the layers from max_window_layers on have the window.
void add_qwen_window(ModelMap& model, const Config& config) {
  const std::uint32_t layers = model.dimensions.layers;
  const std::uint32_t size = qwen_window(config);
  auto windowed = config.layers_of_type({"sliding_attention"}, layers);
  if (!windowed) {
    windowed.emplace();
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      windowed->push_back(size != 0 && layer >= config.count_or_zero("max_window_layers"));
    }
  }
  add_window(model, size, *windowed);
}

}  // namespace

ModelMap map_qwen2(Config& config) {
  ModelMap model = start_qwen("qwen2", config);
  const Dimensions& d = model.dimensions;
  if (std::uint64_t{d.head_size} * d.heads != d.hidden) {
    refuse_import(fmt::format("a qwen2 model whose head_dim {} is not hidden_size over its heads",
                              d.head_size));
  }
  add_qwen_window(model, config);
  add_llama_layers(model, {.qkv_bias = true});
  return model;
}

ModelMap map_qwen3(Config& config) {
  config.set_defaults(R"({"head_dim": 128})");
  config.refuse_if("attention_bias");
  ModelMap model = start_qwen("qwen3", config);
  add_qwen_window(model, config);
  add_llama_layers(model, {.qk_norms = true});
  return model;
}

ModelMap map_qwen3_moe(Config& config) {
  config.refuse_if("attention_bias");
  ModelMap model = start_qwen("qwen3moe", config);
  add_window_everywhere(model, config, qwen_window(config));
  const Experts experts = add_expert_keys(model, config);
  if (!config.flag("norm_topk_prob")) {
    model.set("expert_weights_norm", false);
  }
  for (std::uint32_t index = 0; index < model.dimensions.layers; ++index) {
    Block layer(model, index);
    layer.norm("input_layernorm", "attn_norm");
    add_attention(layer, {.qk_norms = true});
    layer.norm("post_attention_layernorm", "ffn_norm");
    add_experts(layer, experts);
  }
  add_output(model);
  return model;
}

}  // namespace nextok::model
