// Gemma 4 without experts. Its global layers have larger heads than those with a window.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "model/import/families/families.h"
#include "model/import/families/gemma.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {
namespace {

// The frequencies that proportional rope leaves out are divided by this, as the converter does.
constexpr float kNoRotation = 1e30F;

// per_layer_config has the settings in which a layer differs, under its index. Indices may have
// leading zeros.
Dimensions read_layer_dimensions(const Config& config, Dimensions d, std::uint32_t layer) {
  for (const auto& [index, settings] : config["per_layer_config"].items()) {
    std::uint32_t number = d.layers;
    std::from_chars(index.data(), index.data() + index.size(), number);
    if (number != layer) {
      continue;
    }
    const json::Fields own = config.section(config.section("per_layer_config"), index);
    for (const auto& [key, value] : settings.items()) {
      if (key != "head_dim" && key != "num_key_value_heads") {
        refuse_import(fmt::format("a per_layer_config that sets {}", excerpt(key)));
      }
    }
    d.head_size = own.count("head_dim", d.head_size);
    d.kv_heads = own.count("num_key_value_heads", d.kv_heads);
  }
  return d;
}

Dimensions read_global_dimensions(const Config& config, const Dimensions& local,
                                  const std::vector<bool>& windowed) {
  Dimensions global = local;
  if (!config.mentions("per_layer_config")) {
    global.head_size = config.count("global_head_dim", 512);
    if (config.flag("attention_k_eq_v")) {
      global.kv_heads = config.count("num_global_key_value_heads", local.kv_heads);
    }
    return global;
  }
  global = read_layer_dimensions(config, local, local.layers - 1);
  for (std::uint32_t layer = 0; layer < local.layers; ++layer) {
    const Dimensions own = read_layer_dimensions(config, local, layer);
    const Dimensions& usual = windowed[layer] ? local : global;
    if (own.head_size != usual.head_size || own.kv_heads != usual.kv_heads) {
      refuse_import(fmt::format("a per_layer_config that sets layer {} apart", layer));
    }
  }
  return global;
}

// Proportional rope rotates only the fastest pairs of a head, at a whole head's frequencies.
void add_proportional_rope(ModelMap& model, const Config& config) {
  const Rope rope = read_rope(config, "full_attention", "rope_theta");
  if (rope.type != "proportional") {
    refuse_rope_type(model, rope);
  }
  const std::uint32_t size = model.dimensions.head_size;
  std::vector<float> divisors(rotated_size(rope, size) / 2,
                              static_cast<float>(rope.parameters.positive("factor", 1)));
  divisors.resize(size / 2, kNoRotation);
  model.set("rope.dimension_count", size);
  model.set("rope.freq_base", rope.base);
  model.computed.push_back({"rope_freqs.weight", std::move(divisors)});
}

// The last layers use the keys and values of the last earlier layer of their type.
std::uint32_t read_layers_with_keys(const Config& config, const std::vector<bool>& windowed) {
  const auto layers = static_cast<std::uint32_t>(windowed.size());
  const std::uint32_t own = layers - std::min(layers, config.count_or_zero("num_kv_shared_layers"));
  const auto first_sharing = windowed.begin() + own;
  for (auto layer = first_sharing; layer != windowed.end(); ++layer) {
    if (std::find(windowed.begin(), first_sharing, *layer) == first_sharing) {
      config.reject("num_kv_shared_layers", "small enough to leave keys in a layer of each type");
    }
  }
  return own;
}

void add_gemma4_attention(Block& layer, const Dimensions& d, bool has_keys, bool keys_are_values) {
  const std::uint64_t queries = std::uint64_t{d.heads} * d.head_size;
  const std::uint64_t keys = std::uint64_t{d.kv_heads} * d.head_size;
  layer.matrix("self_attn.q_proj", "attn_q", {queries, d.hidden});
  layer.norm("self_attn.q_norm", "attn_q_norm", d.head_size);
  if (has_keys) {
    layer.matrix("self_attn.k_proj", "attn_k", {keys, d.hidden});
    layer.norm("self_attn.k_norm", "attn_k_norm", d.head_size);
    if (!keys_are_values) {
      layer.matrix("self_attn.v_proj", "attn_v", {keys, d.hidden});
    }
  } else {
    // Google's checkpoints store these for every layer, and transformers skips them too.
    layer.leave_out("self_attn.k_");
    layer.leave_out("self_attn.v_");
  }
  layer.matrix("self_attn.o_proj", "attn_output", {d.hidden, queries});
}

// Each token has a small embedding for every layer, beside its usual one.
void add_per_layer_embeddings(ModelMap& model, const Config& config) {
  const Dimensions& d = model.dimensions;
  const std::uint32_t size = config.count_or_zero("hidden_size_per_layer_input");
  model.set("embedding_length_per_layer_input", size);
  if (size == 0) {
    return;
  }
  config.allow_only("vocab_size_per_layer_input", {d.vocabulary});
  const std::uint64_t all = std::uint64_t{size} * d.layers;
  Block whole(model, "model.", "");
  whole.matrix("embed_tokens_per_layer", "per_layer_token_embd", {d.vocabulary, all});
  whole.matrix("per_layer_model_projection", "per_layer_model_proj", {all, d.hidden});
  whole.norm("per_layer_projection_norm", "per_layer_proj_norm", size);
  for (std::uint32_t index = 0; index < d.layers; ++index) {
    Block layer(model, index);
    layer.matrix("per_layer_input_gate", "inp_gate", {size, d.hidden});
    layer.matrix("per_layer_projection", "proj", {d.hidden, size});
    layer.norm("post_per_layer_input_norm", "post_norm");
  }
}

// The key has its usual value already, and becomes a list only if the layers differ.
void set_for_each_layer(ModelMap& model, std::string_view key,
                        const std::vector<std::int32_t>& values) {
  if (std::ranges::min(values) != std::ranges::max(values)) {
    model.set(key, values);
  }
}

}  // namespace

ModelMap map_gemma4(Config& config) {
  config.set_defaults(R"({
    "vocab_size": 262144, "num_hidden_layers": 30, "vocab_size_per_layer_input": 262144,
    "hidden_size_per_layer_input": 256, "rope_parameters": {
      "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25}}})");
  config.refuse_if("enable_moe_block");
  const Dimensions local = read_gemma_dimensions(config);
  std::vector<bool> windowed = config.layers_of_type({"sliding_attention"}, local.layers)
                                   .value_or(all_but_every(6, local.layers));
  windowed.back() = false;  // As transformers has it, whatever layer_types says.
  const Dimensions global = read_global_dimensions(config, local, windowed);
  check_heads(global);
  const std::uint32_t with_keys = read_layers_with_keys(config, windowed);

  ModelMap model("gemma4", global);
  add_proportional_rope(model, config);
  add_gemma_keys(model, config);
  model.set("attention.sliding_window", config.count("sliding_window", 512));
  model.set("attention.sliding_window_pattern", windowed);
  model.set("attention.key_length_swa", local.head_size);
  model.set("attention.value_length_swa", local.head_size);
  model.set("rope.dimension_count_swa", local.head_size);
  model.set("attention.shared_kv_layers", local.layers - with_keys);
  add_per_layer_embeddings(model, config);

  std::vector<std::int32_t> kv_heads;
  std::vector<std::int32_t> widths;
  for (std::uint32_t index = 0; index < local.layers; ++index) {
    const Dimensions& d = windowed[index] ? local : global;
    const bool is_wide = index >= with_keys && config.flag("use_double_wide_mlp");
    const std::uint32_t width = is_wide ? 2 * d.feed_forward : d.feed_forward;
    kv_heads.push_back(static_cast<std::int32_t>(d.kv_heads));
    widths.push_back(static_cast<std::int32_t>(width));
    Block layer(model, index);
    add_gemma4_attention(layer, d, index < with_keys,
                         !windowed[index] && config.flag("attention_k_eq_v"));
    add_gemma_norms_and_mlp(layer, width);
    layer.tensor({"layer_scalar", "layer_output_scale.weight", {1}});
  }
  set_for_each_layer(model, "attention.head_count_kv", kv_heads);
  set_for_each_layer(model, "feed_forward_length", widths);
  add_output(model);
  return model;
}

// The same text model with other defaults, and never with per-layer embeddings.
ModelMap map_gemma4_unified(Config& config) {
  config.set_defaults(R"({
    "hidden_size_per_layer_input": 0, "max_position_embeddings": 262144, "sliding_window": 1024})");
  config.allow_only("hidden_size_per_layer_input", {0});
  return map_gemma4(config);
}

}  // namespace nextok::model
