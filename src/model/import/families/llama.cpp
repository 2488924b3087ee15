#include "model/import/families/families.h"
#include "model/import/families/layers.h"
#include "model/import/families/rope.h"

namespace nextok::model {

ModelMap map_llama(Config& config) {
  config.set_defaults(R"({"max_position_embeddings": 2048})");
  require_silu(config);
  ModelMap model("llama", read_dimensions(config));
  add_rope(model, config);
  add_window_everywhere(model, config, 0);
  add_llama_layers(model, llama_attention(config), config.flag("mlp_bias"));
  return model;
}

}  // namespace nextok::model
