// Reads the kinds of layer that several families have.

#include "nextok/kv/format.h"
#include "runtime/native/families/model_file.h"
#include "runtime/native/reference.h"

namespace nextok::runtime::native {

std::size_t read_head_size(ModelFile& file, std::string_view suffix) {
  const std::size_t usual = file.model.width / file.keys.count("attention.head_count");
  const std::size_t keys = file.keys.count(fmt::format("attention.key_length{}", suffix), usual);
  const std::size_t values =
      file.keys.count(fmt::format("attention.value_length{}", suffix), usual);
  if (keys % 2 != 0 || keys > kv::kMaxHeadSize || values != keys) {
    throw Unsupported(fmt::format("keys of size {} with values of size {}", keys, values));
  }
  return keys;
}

std::size_t read_window(const LayerFile& layer, std::size_t full_every) {
  constexpr std::string_view kPattern = "attention.sliding_window_pattern";
  Keys& keys = layer.file.keys;
  const std::size_t window = keys.count_or_zero("attention.sliding_window");
  std::optional<bool> slides = keys.flag_in(kPattern, layer.index);
  if (!slides) {
    const std::size_t period = keys.count_in(kPattern, layer.index, full_every);
    slides = period == 0 || (layer.index + 1) % period != 0;
  }
  return *slides ? window : 0;
}

Attention read_attention(const LayerFile& layer, Attention attention, bool has_head_norms) {
  const Model& model = layer.file.model;
  attention.heads = layer.file.keys.count("attention.head_count");
  attention.kv_heads = layer.kv_heads();
  if (attention.kv_heads == 0 || attention.heads % attention.kv_heads != 0 ||
      attention.heads > kv::kMaxHeads) {
    throw Unsupported(
        fmt::format("{} heads over {} key heads", attention.heads, attention.kv_heads));
  }
  // Some files give a window that no text can fill. Without it, forks share their pages for good.
  if (attention.window >= model.trained_context) {
    attention.window = 0;
  }
  const std::size_t outputs = attention.heads * attention.head_size;
  const std::size_t queries = attention.is_gated ? 2 * outputs : outputs;
  const std::size_t keys = attention.kv_heads * attention.head_size;
  if (layer.has("attn_qkv")) {
    const Projection all = layer.projection("attn_qkv", queries + 2 * keys, model.width);
    attention.query = all.slice(0, queries);
    attention.key = all.slice(queries, keys);
    attention.value = all.slice(queries + keys, keys);
  } else {
    attention.query = layer.projection("attn_q", queries, model.width);
    if (!attention.cache_block) {
      attention.key = layer.projection("attn_k", keys, model.width);
    }
    // Normalised values differ from the keys even if one projection gives both.
    if (!attention.cache_block && (layer.has("attn_v") || !attention.normalises_values)) {
      attention.value = layer.projection("attn_v", keys, model.width);
    }
  }
  if (has_head_norms) {
    attention.query_norm = layer.vector("attn_q_norm", attention.head_size);
  }
  if (has_head_norms && !attention.cache_block) {
    attention.key_norm = layer.vector("attn_k_norm", attention.head_size);
  }
  attention.output = layer.projection("attn_output", model.width, outputs);
  return attention;
}

FeedForward read_feed_forward(const LayerFile& layer, Activation activation) {
  const std::size_t width = layer.file.model.width;
  const std::size_t inner = layer.file.keys.count_in("feed_forward_length", layer.index);
  return {.activation = activation,
          .gate = layer.projection("ffn_gate", inner, width),
          .up = layer.projection("ffn_up", inner, width),
          .down = layer.projection("ffn_down", width, inner)};
}

Experts read_experts(const LayerFile& layer) {
  Keys& keys = layer.file.keys;
  const std::size_t width = layer.file.model.width;
  const std::size_t count = keys.count("expert_count");
  const std::size_t inner = keys.count_in("expert_feed_forward_length", layer.index);
  keys.ignore({"feed_forward_length"});
  Experts experts = {.router = {layer.matrix("ffn_gate_inp", count, width)},
                     .chosen = keys.count("expert_used_count"),
                     .renormalises = keys.get<bool>("expert_weights_norm", true)};
  if (experts.chosen > count) {
    keys.refuse("expert_used_count", experts.chosen);
  }
  const bool is_fused = layer.has("ffn_gate_up_exps");
  const std::size_t step = is_fused ? 2 * inner : inner;
  const Matrix gates =
      layer.matrix(is_fused ? "ffn_gate_up_exps" : "ffn_gate_exps", step, width, count);
  const Matrix ups = is_fused ? gates.slice(inner, gates.rows - inner)
                              : layer.matrix("ffn_up_exps", inner, width, count);
  const Matrix downs = layer.matrix("ffn_down_exps", width, inner, count);
  for (std::size_t expert = 0; expert < count; ++expert) {
    experts.experts.push_back({.gate = gates.slice(expert * step, inner),
                               .up = ups.slice(expert * step, inner),
                               .down = downs.slice(expert * width, width)});
  }
  return experts;
}

// The file has a row of taps for each channel. The kernel wants a row of channels for each tap.
Convolution read_convolution(const LayerFile& layer, std::string_view name, std::size_t taps,
                             std::size_t channels) {
  if (taps > Convolution::kMaxTaps) {
    throw Unsupported(fmt::format("a convolution over {} tokens", taps));
  }
  const Matrix stored = layer.matrix(name, channels, taps);
  Convolution convolution = {taps, channels, std::vector<float>(taps * channels)};
  std::vector<float> row(taps);
  for (std::size_t channel = 0; channel < channels; ++channel) {
    reference::dequantize(stored, channel, row);
    for (std::size_t tap = 0; tap < taps; ++tap) {
      convolution.weights[tap * channels + channel] = row[tap];
    }
  }
  return convolution;
}

void read_plain_layers(ModelFile& file, const PlainLayers& plain) {
  const std::size_t head_size = read_head_size(file);
  const auto rope = read_rope(file, plain.pairing, head_size);
  for (const LayerFile layer : file.layers()) {
    Attention attention = {.head_size = head_size, .window = read_window(layer), .rope = rope};
    if (plain.adjust) {
      plain.adjust(layer, attention);
    }
    file.add({layer.norm("attn_norm")}, read_attention(layer, attention, plain.has_head_norms));
    file.add({layer.norm("ffn_norm")},
             plain.read_second_half ? plain.read_second_half(layer) : read_feed_forward(layer));
  }
  file.read_final_norm();
}

}  // namespace nextok::runtime::native
