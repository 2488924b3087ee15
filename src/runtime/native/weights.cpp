#include "runtime/native/weights.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <string>

#include "gguf/file.h"
#include "runtime/native/reference.h"

namespace nextok::runtime::native {
namespace {

const Format& format_of(const gguf::Tensor& tensor) {
  const Format* format = find_format(static_cast<std::uint32_t>(tensor.type));
  if (format == nullptr) {
    throw Unsupported(fmt::format("weights of type {}, as in {}", gguf::blocks_of(tensor.type).name,
                                  tensor.name));
  }
  return *format;
}

// Hands out each tensor of a model once.
class Tensors {
 public:
  void add(const gguf::File& part, std::span<const std::byte> bytes) {
    for (const gguf::Tensor& tensor : part.tensors()) {
      if (tensor.offset + tensor.bytes > bytes.size()) {
        throw InputError("model file " + part.path().string() + " changed while it was loading");
      }
      if (!unclaimed_.emplace(tensor.name, Stored{tensor, &bytes[tensor.offset]}).second) {
        throw Unsupported("two tensors named " + tensor.name);
      }
    }
  }

  [[nodiscard]] bool has(const std::string& name) const { return unclaimed_.contains(name); }

  Matrix matrix(const std::string& name, std::size_t rows, std::size_t columns) {
    const auto entry = unclaimed_.extract(name);
    if (entry.empty()) {
      throw Unsupported("a model without the tensor " + name);
    }
    const auto& [tensor, data] = entry.mapped();
    const Format& format = format_of(tensor);
    const auto padded = [](std::vector<std::uint64_t> shape) {
      shape.resize(gguf::kMaxRank, 1);
      return shape;
    };
    if (padded(tensor.shape) != padded({columns, rows})) {
      throw Unsupported(fmt::format("the shape {} for {}", tensor.shape, name));
    }
    if (tensor.offset % alignof(float) != 0) {
      throw Unsupported("the misaligned tensor " + name);
    }
    return {.data = data, .format = &format, .rows = rows, .columns = columns};
  }

  std::vector<float> vector(const std::string& name, std::size_t size) {
    const Matrix stored = matrix(name, 1, size);
    std::vector<float> values(size);
    reference::dequantize(stored, 0, values);
    return values;
  }

  Projection projection(const std::string& name, std::size_t rows, std::size_t columns,
                        bool may_have_bias) {
    Projection result{.matrix = matrix(name + ".weight", rows, columns)};
    if (may_have_bias && has(name + ".bias")) {
      result.bias = vector(name + ".bias", rows);
    }
    return result;
  }

  void refuse_others() const {
    if (!unclaimed_.empty()) {
      throw Unsupported("the tensor " + unclaimed_.begin()->first);
    }
  }

 private:
  struct Stored {
    gguf::Tensor tensor;
    const std::byte* data;
  };

  std::map<std::string, Stored> unclaimed_;
};

Layer find_layer(Tensors& tensors, const std::string& prefix, const Architecture& shape) {
  const bool any_bias = shape.family == Family::llama;
  const bool qkv_bias = shape.family != Family::qwen3;
  const std::size_t width = shape.width;
  Layer layer;
  layer.attention_norm = tensors.vector(prefix + "attn_norm.weight", width);
  layer.query = tensors.projection(prefix + "attn_q", shape.query_width(), width, qkv_bias);
  layer.key = tensors.projection(prefix + "attn_k", shape.kv_width(), width, qkv_bias);
  layer.value = tensors.projection(prefix + "attn_v", shape.kv_width(), width, qkv_bias);
  if (shape.family == Family::qwen3) {
    layer.query_norm = tensors.vector(prefix + "attn_q_norm.weight", shape.head_size);
    layer.key_norm = tensors.vector(prefix + "attn_k_norm.weight", shape.head_size);
  }
  layer.attention_output =
      tensors.projection(prefix + "attn_output", width, shape.query_width(), any_bias);
  layer.feed_forward_norm = tensors.vector(prefix + "ffn_norm.weight", width);
  layer.gate = tensors.projection(prefix + "ffn_gate", shape.feed_forward, width, any_bias);
  layer.up = tensors.projection(prefix + "ffn_up", shape.feed_forward, width, any_bias);
  layer.down = tensors.projection(prefix + "ffn_down", width, shape.feed_forward, any_bias);
  return layer;
}

}  // namespace

Weights map_weights(const gguf::File& file, const Architecture& shape,
                    std::vector<base::MappedFile>& mapped) {
  Tensors tensors;
  const auto add = [&](const gguf::File& part) {
    const base::File opened(part.path(), "model file " + part.path().string());
    tensors.add(part, mapped.emplace_back(opened).bytes());
  };
  add(file);
  std::ranges::for_each(gguf::later_parts(file), add);
  Weights weights;
  weights.embedding = tensors.matrix("token_embd.weight", shape.vocabulary, shape.width);
  for (std::size_t index = 0; index < shape.layers; ++index) {
    weights.layers.push_back(find_layer(tensors, fmt::format("blk.{}.", index), shape));
  }
  weights.output_norm = tensors.vector("output_norm.weight", shape.width);
  weights.output.matrix = tensors.has("output.weight")
                              ? tensors.matrix("output.weight", shape.vocabulary, shape.width)
                              : weights.embedding;
  if (shape.family == Family::llama && tensors.has("rope_freqs.weight")) {
    weights.rope_divisors = tensors.vector("rope_freqs.weight", shape.head_size / 2);
  }
  tensors.refuse_others();
  return weights;
}

}  // namespace nextok::runtime::native
