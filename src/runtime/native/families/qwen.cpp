// Qwen2, and Qwen3, which normalises its heads and may have experts.

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {
namespace {

template <class ReadFeedForward>
void read_qwen(ModelFile& file, bool has_head_norms, const ReadFeedForward& feed_forward) {
  const std::size_t head_size = read_head_size(file);
  const auto rope = read_rope(file, Pairing::halves, head_size);
  for (const LayerFile layer : file.layers()) {
    const Attention attention = {
        .head_size = head_size, .window = read_window(layer), .rope = rope};
    file.add({layer.norm("attn_norm")}, read_attention(layer, attention, has_head_norms));
    file.add({layer.norm("ffn_norm")}, feed_forward(layer));
  }
  file.read_final_norm();
}

FeedForward read_dense(const LayerFile& layer) { return read_feed_forward(layer); }

}  // namespace

void read_qwen2(ModelFile& file) { read_qwen(file, false, read_dense); }
void read_qwen3(ModelFile& file) { read_qwen(file, true, read_dense); }
void read_qwen3_moe(ModelFile& file) {
  file.keys.expect<std::int64_t>("expert_shared_feed_forward_length", 0);
  read_qwen(file, true, read_experts);
}

}  // namespace nextok::runtime::native
