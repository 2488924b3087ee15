#include <fmt/format.h>

#include "model/import/families/families.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {
namespace {

// Despite its name, no_rope_layers has a 1 for each layer that does rotate.
std::vector<bool> read_rotating_layers(const Config& config, std::uint32_t layers) {
  if (!config.has("no_rope_layers")) {
    return all_but_every(config.count("no_rope_layer_interval", 4), layers);
  }
  std::vector<bool> rotates;
  for (const Json& flag : config["no_rope_layers"]) {
    if (flag != 0 && flag != 1) {
      config.reject("no_rope_layers", "a list of 0 and 1");
    }
    rotates.push_back(flag == 1);
  }
  if (rotates.size() < layers) {
    config.reject("no_rope_layers", fmt::format("a list for {} layers", layers));
  }
  rotates.resize(layers);
  return rotates;
}

}  // namespace

ModelMap map_smollm3(Config& config) {
  config.set_defaults(R"({
    "num_key_value_heads": 4, "max_position_embeddings": 32768, "rope_theta": 2e6,
    "tie_word_embeddings": true})");
  require_silu(config);
  ModelMap model("smollm3", read_dimensions(config));
  const std::uint32_t layers = model.dimensions.layers;
  add_rope(model, config);
  const std::vector<bool> rotates = read_rotating_layers(config, layers);
  model.set("attention.rope_pattern", rotates);

  // Without layer_types, the window goes to the layers that do not rotate.
  const std::uint32_t window =
      config.flag("use_sliding_window") ? config.count_or_zero("sliding_window") : 0;
  std::vector<bool> windowed = window != 0 ? rotates : std::vector<bool>(layers, true);
  windowed.flip();
  add_window(model, window,
             config.layers_of_type({"sliding_attention"}, layers).value_or(windowed));
  add_llama_layers(model, llama_attention(config), config.flag("mlp_bias"));
  return model;
}

}  // namespace nextok::model
