// Phi-3 and Phi-4: Llama with joined projections.

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {

void read_phi3(ModelFile& file) {
  const std::size_t width = file.model.width;
  const std::size_t inner = file.keys.count("feed_forward_length");
  const auto read_joined = [&](const LayerFile& layer) {
    const Projection gate_and_up = layer.projection("ffn_up", 2 * inner, width);
    return FeedForward{.gate = gate_and_up.slice(0, inner),
                       .up = gate_and_up.slice(inner, inner),
                       .down = layer.projection("ffn_down", width, inner)};
  };
  read_plain_layers(file, {.read_second_half = read_joined});
}

}  // namespace nextok::runtime::native
