// LFM2: short convolutions, and attention in the few layers that have key heads.

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {
namespace {

ShortConv read_short_conv(const LayerFile& layer, std::size_t taps) {
  const std::size_t width = layer.file.model.width;
  const Matrix input = layer.matrix("shortconv.in_proj", 3 * width, width);
  return {.input_gate = {input.slice(0, width)},
          .output_gate = {input.slice(width, width)},
          .value = {input.slice(2 * width, width)},
          .convolution = read_convolution(layer, "shortconv.conv", taps, width),
          .output = layer.projection("shortconv.out_proj", width, width)};
}

}  // namespace

void read_lfm2(ModelFile& file) {
  const std::size_t taps = file.keys.count("shortconv.l_cache");
  const std::size_t head_size = read_head_size(file);
  const auto rope = read_rope(file, Pairing::halves, head_size);
  for (const LayerFile layer : file.layers()) {
    const Attention attention = {
        .head_size = head_size, .window = read_window(layer), .rope = rope};
    file.add({layer.norm("attn_norm")}, layer.kv_heads() == 0
                                            ? Layer(read_short_conv(layer, taps))
                                            : read_attention(layer, attention, true));
    file.add({layer.norm("ffn_norm")}, read_feed_forward(layer));
  }
  file.read_final_norm("token_embd_norm");
}

}  // namespace nextok::runtime::native
