// Phi-3 and Phi-4: Llama with joined projections.

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {

void read_phi3(ModelFile& file) {
  const std::size_t width = file.model.width;
  const std::size_t inner = file.keys.count("feed_forward_length");
  const std::size_t head_size = read_head_size(file);
  const auto rope = read_rope(file, Pairing::halves, head_size);
  for (const LayerFile layer : file.layers()) {
    file.add({layer.norm("attn_norm")},
             read_attention(layer,
                            {.head_size = head_size, .window = read_window(layer), .rope = rope}));
    const Projection gate_and_up = layer.projection("ffn_up", 2 * inner, width);
    file.add({layer.norm("ffn_norm")},
             FeedForward{.gate = gate_and_up.slice(0, inner),
                         .up = gate_and_up.slice(inner, inner),
                         .down = layer.projection("ffn_down", width, inner)});
  }
  file.read_final_norm();
}

}  // namespace nextok::runtime::native
