// Llama, and the families that differ from it only in attention. Mistral's older files say llama.

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {

void read_llama(ModelFile& file) { read_plain_layers(file, {.pairing = Pairing::neighbours}); }

// Ministral 3 sharpens its attention beyond the context that it was first trained on.
void read_mistral3(ModelFile& file) {
  const auto grow_queries = [&](const LayerFile& /*layer*/, Attention& attention) {
    attention.query_growth = file.keys.finite("attention.temperature_scale", 0);
    attention.query_growth_period =
        file.keys.count("rope.scaling.original_context_length", file.model.trained_context);
  };
  read_plain_layers(file, {.pairing = Pairing::neighbours, .adjust = grow_queries});
}

// Some of SmolLM3's layers, as a rule every fourth, have no rotary embedding.
void read_smollm3(ModelFile& file) {
  const auto drop_rope = [&](const LayerFile& layer, Attention& attention) {
    if (!file.keys.flag_in("attention.rope_pattern", layer.index).value_or(layer.index % 4 != 3)) {
      attention.rope = nullptr;
    }
  };
  read_plain_layers(file, {.pairing = Pairing::neighbours, .adjust = drop_rope});
}

}  // namespace nextok::runtime::native
