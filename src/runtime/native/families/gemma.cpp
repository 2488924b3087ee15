// Gemma 3 and Gemma 4. Most layers have a sliding window, with a rotary rule of their own, and
// every block normalises its output as well as its input.

#include <cmath>

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {
namespace {

constexpr std::size_t kFullEvery = 6;

void add_gemma_layer(const LayerFile& layer, const Attention& attention) {
  layer.file.add({layer.norm("attn_norm"), layer.norm("post_attention_norm")},
                 read_attention(layer, attention, true));
  layer.file.add({layer.norm("ffn_norm"), layer.norm("post_ffw_norm")},
                 read_feed_forward(layer, Activation::gelu));
}

void finish_gemma(ModelFile& file) {
  file.model.embedding_scale = std::sqrt(static_cast<float>(file.model.width));
  file.model.logit_cap = file.keys.finite("final_logit_softcapping", 0);
  file.read_final_norm();
  // Google's own files describe the image encoder, which is in another file.
  file.keys.ignore_section("mm");
  file.keys.ignore_section("vision");
}

// What the layers' second embeddings are cut from. It is empty in a model that has none.
class PerLayerTables {
 public:
  explicit PerLayerTables(ModelFile& file)
      : size_(file.keys.count_or_zero("embedding_length_per_layer_input")) {
    if (const Model& model = file.model; size_ != 0) {
      const std::size_t all = size_ * model.layers;
      table_ = file.tensors.matrix("per_layer_token_embd.weight", model.vocabulary, all);
      projection_ = file.tensors.matrix("per_layer_model_proj.weight", all, model.width);
      norm_ = file.tensors.vector("per_layer_proj_norm.weight", size_);
    }
  }

  void add_block(const LayerFile& layer) const {
    if (const std::size_t width = layer.file.model.width; size_ != 0) {
      layer.file.add(
          {.output_norm = layer.norm("post_norm")},
          PerLayerInput{.table = table_,
                        .first_column = layer.index * size_,
                        .from_embedding = {projection_.slice(layer.index * size_, size_)},
                        .norm = norm_,
                        .gate = {layer.matrix("inp_gate", size_, width)},
                        .output = layer.projection("proj", width, size_)});
    }
  }

 private:
  std::size_t size_;
  Matrix table_;
  Matrix projection_;
  std::vector<float> norm_;
};

// Checks that a layer can read the cache of the last block of its kind, if there is one.
void share_cache(const LayerFile& layer, std::optional<std::size_t> block, Attention& attention) {
  const std::vector<Block>& blocks = layer.file.model.stack.blocks;
  if (!block || std::get<Attention>(blocks[*block].layer).kv_heads != layer.kv_heads()) {
    throw Unsupported(fmt::format("layer {} with no earlier cache to share", layer.index));
  }
  attention.cache_block = block;
  // Some checkpoints keep these, though nothing reads them.
  for (const char* unused : {"attn_k.weight", "attn_v.weight", "attn_k_norm.weight"}) {
    layer.file.tensors.ignore(layer.name_of(unused));
  }
}

}  // namespace

void read_gemma3(ModelFile& file) {
  constexpr std::size_t kLayersOf27B = 62;
  const std::size_t head_size = read_head_size(file);
  const auto full_rope = read_rope(file, Pairing::halves, head_size);
  const auto window_rope = read_window_rope(file, head_size);
  // llama.cpp's converter does not write the scale. Only the largest model has another than usual.
  const std::size_t divisor = file.model.layers == kLayersOf27B
                                  ? file.model.width / file.keys.count("attention.head_count")
                                  : head_size;
  const float scale =
      file.keys.positive("attention.scale", 1 / std::sqrt(static_cast<float>(divisor)));
  for (const LayerFile layer : file.layers()) {
    const std::size_t window = read_window(layer, kFullEvery);
    add_gemma_layer(layer, {.head_size = head_size,
                            .window = window,
                            .scale = scale,
                            .rope = window != 0 ? window_rope : full_rope});
  }
  finish_gemma(file);
}

// Its windowed layers have smaller heads. Its last layers have no cache, and read that of the last
// layer of their kind that has one.
void read_gemma4(ModelFile& file) {
  struct Kind {
    std::size_t head_size;
    std::shared_ptr<const Rope> rope = {};
    std::optional<std::size_t> last_cache = {};
  };
  Kind full = {read_head_size(file)};
  Kind windowed = {read_head_size(file, "_swa")};
  full.rope = read_rope(file, Pairing::halves, full.head_size);
  windowed.rope = read_window_rope(file, windowed.head_size);
  const std::size_t sharing = file.keys.count_or_zero("attention.shared_kv_layers");
  const PerLayerTables per_layer(file);
  std::vector<Block>& blocks = file.model.stack.blocks;
  for (const LayerFile layer : file.layers()) {
    const std::size_t window = read_window(layer, kFullEvery);
    Kind& kind = window != 0 ? windowed : full;
    Attention attention = {.head_size = kind.head_size,
                           .window = window,
                           .scale = 1,
                           .normalises_values = true,
                           .rope = kind.rope};
    if (layer.index + sharing >= file.model.layers) {
      share_cache(layer, kind.last_cache, attention);
    } else {
      kind.last_cache = blocks.size();
    }
    add_gemma_layer(layer, attention);
    per_layer.add_block(layer);
    if (layer.has("layer_output_scale")) {
      blocks.back().residual.stream_scale = layer.vector("layer_output_scale", 1).front();
    }
  }
  finish_gemma(file);
}

}  // namespace nextok::runtime::native
