// Phi-3 and Phi-4.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/import/families/families.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {
namespace {

std::vector<float> read_rope_factors(const Rope& rope, std::string_view key, std::uint32_t count) {
  const Json& given = rope.parameters[key];
  const auto is_factor = [](const Json& factor) {
    return factor.is_number() && factor >= std::numeric_limits<float>::min() &&
           factor <= std::numeric_limits<float>::max();
  };
  if (!given.is_array() || given.size() != count ||
      !std::all_of(given.begin(), given.end(), is_factor)) {
    rope.parameters.reject(key, fmt::format("a list of {} positive numbers", count));
  }
  return given.get<std::vector<float>>();
}

// LongRoPE divides each frequency by a factor. It has one set for texts that fit the original
// context, and one for longer texts.
void add_phi_rope(ModelMap& model, const Config& config) {
  const Rope rope = read_rope(config);
  const std::uint32_t rotated = rotated_size(rope, model.dimensions.head_size);
  const std::uint32_t context = original_context(model, config, rope);
  model.set("rope.dimension_count", rotated);
  model.set("rope.freq_base", rope.base);
  model.set("rope.scaling.original_context_length", context);
  if (rope.type == "default") {
    return;
  }
  // The first checkpoints have other names for it.
  if (rope.type != "longrope" && rope.type != "su" && rope.type != "yarn") {
    refuse_rope_type(model, rope);
  }
  if (context == 1) {
    config.reject("original_max_position_embeddings", "more than 1");
  }
  const double factor =
      rope.parameters.positive("factor", static_cast<double>(model.dimensions.context) / context);
  const double attention = factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(context));
  model.set("rope.scaling.attn_factor", rope.parameters.positive("attention_factor", attention));
  for (const std::string set : {"long", "short"}) {
    model.computed.push_back({fmt::format("rope_factors_{}.weight", set),
                              read_rope_factors(rope, set + "_factor", rotated / 2)});
  }
}

}  // namespace

ModelMap map_phi3(Config& config) {
  config.set_defaults(R"({
    "max_position_embeddings": 4096, "original_max_position_embeddings": 4096,
    "rms_norm_eps": 1e-5})");
  require_silu(config);
  ModelMap model("phi3", read_dimensions(config));
  add_phi_rope(model, config);
  model.set("attention.sliding_window", std::uint32_t{0});  // Older llama.cpp needs the key.
  add_window_everywhere(model, config, config.count_or_zero("sliding_window"));

  const Dimensions& d = model.dimensions;
  const std::uint64_t queries = std::uint64_t{d.heads} * d.head_size;
  const std::uint64_t keys = std::uint64_t{d.kv_heads} * d.head_size;
  for (std::uint32_t index = 0; index < d.layers; ++index) {
    Block layer(model, index);
    layer.norm("input_layernorm", "attn_norm");
    layer.matrix("self_attn.qkv_proj", "attn_qkv", {queries + 2 * keys, d.hidden});
    layer.matrix("self_attn.o_proj", "attn_output", {d.hidden, queries});
    layer.norm("post_attention_layernorm", "ffn_norm");
    layer.matrix("mlp.gate_up_proj", "ffn_up", {std::uint64_t{2} * d.feed_forward, d.hidden});
    layer.matrix("mlp.down_proj", "ffn_down", {d.hidden, d.feed_forward});
  }
  add_output(model);
  return model;
}

}  // namespace nextok::model
