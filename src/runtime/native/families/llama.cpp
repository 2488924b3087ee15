// Llama, and the families that differ from it only in attention. Mistral's older files say llama.

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {
namespace {

// `adjust(layer, attention)` makes a layer's attention the family's own.
template <class Adjust>
void read_llama_with(ModelFile& file, const Adjust& adjust) {
  const std::size_t head_size = read_head_size(file);
  const auto rope = read_rope(file, Pairing::neighbours, head_size);
  for (const LayerFile layer : file.layers()) {
    Attention attention = {.head_size = head_size, .window = read_window(layer), .rope = rope};
    adjust(layer, attention);
    file.add({layer.norm("attn_norm")}, read_attention(layer, attention));
    file.add({layer.norm("ffn_norm")}, read_feed_forward(layer));
  }
  file.read_final_norm();
}

}  // namespace

void read_llama(ModelFile& file) {
  read_llama_with(file, [](const LayerFile& /*layer*/, Attention& /*attention*/) {});
}

// Ministral 3 sharpens its attention beyond the context that it was first trained on.
void read_mistral3(ModelFile& file) {
  read_llama_with(file, [&](const LayerFile& /*layer*/, Attention& attention) {
    attention.query_growth = file.keys.finite("attention.temperature_scale", 0);
    attention.query_growth_period =
        file.keys.count("rope.scaling.original_context_length", file.model.trained_context);
  });
}

// Some of SmolLM3's layers, as a rule every fourth, have no rotary embedding.
void read_smollm3(ModelFile& file) {
  read_llama_with(file, [&](const LayerFile& layer, Attention& attention) {
    if (!file.keys.flag_in("attention.rope_pattern", layer.index).value_or(layer.index % 4 != 3)) {
      attention.rope = nullptr;
    }
  });
}

}  // namespace nextok::runtime::native
