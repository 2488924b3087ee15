// Mistral and Ministral 3.

#include "model/import/families/families.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {

ModelMap map_mistral(Config& config) {
  config.set_defaults(R"({
    "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
    "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072})");
  require_silu(config);
  ModelMap model(config.is_multimodal ? "mistral3" : "llama", read_dimensions(config));
  add_rope(model, config);
  const std::uint32_t window =
      config.mentions("sliding_window") ? config.count_or_zero("sliding_window") : 4096;
  // transformers follows layer_types only in a checkpoint that has no wrapper.
  if (const auto windowed = config.layers_of_type({"sliding_attention"}, model.dimensions.layers);
      windowed && !config.is_multimodal) {
    add_window(model, window, *windowed);
  } else {
    add_window_everywhere(model, config, window);
  }
  add_llama_layers(model, {.rotates_neighbours = true});
  return model;
}

ModelMap map_ministral3(Config& config) {
  config.set_defaults(R"({
    "vocab_size": 131072, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 34,
    "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128,
    "max_position_embeddings": 262144, "rms_norm_eps": 1e-5,
    "rope_parameters": {"rope_type": "yarn", "rope_theta": 1e6, "factor": 16,
                        "original_max_position_embeddings": 16384, "mscale": 1,
                        "mscale_all_dim": 1, "llama_4_scaling_beta": 0.1}})");
  require_silu(config);
  ModelMap model("mistral3", read_dimensions(config));
  add_rope(model, config);
  // Queries grow with the number of original contexts that lie before them.
  if (const Rope rope = read_rope(config); rope.parameters["llama_4_scaling_beta"] != 0) {
    model.set("attention.temperature_scale", rope.parameters.positive("llama_4_scaling_beta"));
    model.set("rope.scaling.original_context_length", original_context(model, config, rope));
  }
  add_window_everywhere(model, config, config.count_or_zero("sliding_window"));
  add_llama_layers(model, {.rotates_neighbours = true});
  return model;
}

}  // namespace nextok::model
