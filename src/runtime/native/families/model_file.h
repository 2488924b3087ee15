#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/native/families/keys.h"
#include "runtime/native/families/tensors.h"
#include "runtime/native/model.h"

// What a family is written with: a GGUF as it is being read, and the parts that families share.
namespace nextok::runtime::native {

struct ModelFile;

// The tensors of one layer, which the file calls blk.INDEX.NAME, and its values of the keys.
struct LayerFile {
  ModelFile& file;
  std::size_t index;

  [[nodiscard]] std::string name_of(std::string_view tensor) const;
  // These take the name without ".weight".
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::vector<float> norm(std::string_view name) const;  // Of the model's width.
  [[nodiscard]] std::vector<float> vector(std::string_view name, std::size_t size) const;
  [[nodiscard]] Matrix matrix(std::string_view name, std::size_t rows, std::size_t columns,
                              std::size_t depth = 1) const;
  [[nodiscard]] Projection projection(std::string_view name, std::size_t rows,
                                      std::size_t columns) const;

  [[nodiscard]] std::size_t kv_heads() const;
};

struct ModelFile {
  Keys keys;
  Tensors tensors;
  std::size_t context;  // The one that the model is loaded for.
  bool is_import;       // Whether nextok wrote it.
  // It has its sizes, embedding and output when a family gets it. The family adds the rest.
  Model model = {};

  [[nodiscard]] auto layers() {
    return std::views::iota(std::size_t{0}, model.layers) |
           std::views::transform([this](std::size_t index) { return LayerFile{*this, index}; });
  }
  void add(Residual residual, Layer layer) {
    model.stack.add(std::move(residual), std::move(layer));
  }
  void read_final_norm(const std::string& name = "output_norm") {
    model.stack.final.input_norm = tensors.vector(name + ".weight", model.width);
  }
};

// Rotary embedding, in rope_keys.cpp.

// The base, the channels that turn, and any scaling: linear, Llama 3's, YaRN or LongRoPE.
std::shared_ptr<const Rope> read_rope(ModelFile& file, Pairing pairing, std::size_t head_size);
// Gemma's second rule, for its windowed layers. It is never scaled.
std::shared_ptr<const Rope> read_window_rope(ModelFile& file, std::size_t head_size);

// Layers, in parts.cpp.

// `suffix` is "_swa" for the size in a windowed layer, where a family has one of its own.
std::size_t read_head_size(ModelFile& file, std::string_view suffix = "");
// The layer's sliding window, or 0. Unless the file says which layers have none, every
// `full_every`th has none, or with 0 all have it.
std::size_t read_window(const LayerFile& layer, std::size_t full_every = 0);

// Adds the numbers of heads and the projections to what the family has set, and the norms of the
// heads if `has_head_norms`. The file may have one tensor for queries, keys and values.
Attention read_attention(const LayerFile& layer, Attention attention, bool has_head_norms = false);
FeedForward read_feed_forward(const LayerFile& layer, Activation activation = Activation::silu);
Experts read_experts(const LayerFile& layer);
Convolution read_convolution(const LayerFile& layer, std::string_view name, std::size_t taps,
                             std::size_t channels);

// A model whose layers are attention and then a feed-forward part, each after a norm, as Llama's.
struct PlainLayers {
  Pairing pairing = Pairing::halves;
  bool has_head_norms = false;
  // What follows attention. By default, read_feed_forward() with SiLU.
  std::function<Layer(const LayerFile& layer)> read_second_half = {};
  std::function<void(const LayerFile& layer, Attention& attention)> adjust = {};  // Optional.
};
void read_plain_layers(ModelFile& file, const PlainLayers& plain);

}  // namespace nextok::runtime::native
