#pragma once

#include <cstdint>
#include <string_view>

#include "model/import/model_map.h"

namespace nextok::model {

// The rotary settings of a model, or of one type of its layers.
struct Rope {
  json::Fields parameters;
  Json type;  // "default" if none is given.
  double base;
  double fraction;  // Of each head, that is rotated.
};

// transformers 4 writes rope_theta beside rope_scaling; 5 puts both into rope_parameters.
Rope read_rope(const Config& config);

// The settings of `layer_type`, in a family that has some for each. `base_key` is where
// transformers 4 has the base.
Rope read_rope(const Config& config, std::string_view layer_type, std::string_view base_key);

// Sets the keys of a rope that is plain, linear, YaRN or Llama 3's, and refuses any other.
void add_rope(ModelMap& model, const Config& config, const Rope& rope);
// The same, from read_rope(config), for a family that rotates whole heads.
void add_rope(ModelMap& model, const Config& config);

// How many of a head's values are rotated.
std::uint32_t rotated_size(const Rope& rope, std::uint32_t head_size);

// The context that the model had before its rope was scaled.
std::uint32_t original_context(const ModelMap& model, const Config& config, const Rope& rope);

void refuse_partial_rotation(const Rope& rope);
[[noreturn]] void refuse_rope_type(const ModelMap& model, const Rope& rope);

}  // namespace nextok::model
