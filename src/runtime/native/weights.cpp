#include "runtime/native/weights.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ggml.h>

#include <algorithm>
#include <map>
#include <string>

#include "runtime/native/unsupported.h"

namespace nextok::runtime::native {
namespace {

Encoding encoding_of(const model::GgufTensor& tensor) {
  switch (tensor.type) {
    case GGML_TYPE_F32:
      return Encoding::f32;
    case GGML_TYPE_F16:
      return Encoding::f16;
    case GGML_TYPE_BF16:
      return Encoding::bf16;
    case GGML_TYPE_Q8_0:
      return Encoding::q8_0;
    default:
      throw Unsupported(fmt::format("weights of type {}, as in {}",
                                    ggml_type_name(static_cast<ggml_type>(tensor.type)),
                                    tensor.name));
  }
}

// Hands out each tensor of a file once.
class Tensors {
 public:
  Tensors(const model::GgufFile& file, std::span<const std::byte> bytes) : bytes_(bytes) {
    for (const model::GgufTensor& tensor : file.tensors()) {
      if (!unclaimed_.emplace(tensor.name, &tensor).second) {
        throw Unsupported("two tensors named " + tensor.name);
      }
      if (tensor.offset + tensor.bytes > bytes.size()) {
        throw InputError("model file " + file.path().string() + " changed while it was loading");
      }
    }
  }

  [[nodiscard]] bool has(const std::string& name) const { return unclaimed_.contains(name); }

  Matrix matrix(const std::string& name, std::size_t rows, std::size_t columns) {
    const auto entry = unclaimed_.extract(name);
    if (entry.empty()) {
      throw Unsupported("a model without the tensor " + name);
    }
    const model::GgufTensor& tensor = *entry.mapped();
    const Encoding encoding = encoding_of(tensor);
    const auto padded = [](std::vector<std::uint64_t> shape) {
      shape.resize(GGML_MAX_DIMS, 1);
      return shape;
    };
    if (padded(tensor.shape) != padded({columns, rows}) ||
        (encoding == Encoding::q8_0 && columns % kBlock != 0)) {
      throw Unsupported(fmt::format("the shape {} for {}", tensor.shape, name));
    }
    if (tensor.offset % alignof(float) != 0) {
      throw Unsupported("the misaligned tensor " + name);
    }
    return {.data = &bytes_[tensor.offset],
            .encoding = encoding,
            .rows = rows,
            .columns = columns,
            .row_bytes = tensor.bytes / rows};
  }

  std::vector<float> vector(const std::string& name, std::size_t size) {
    const Matrix stored = matrix(name, 1, size);
    std::vector<float> values(size);
    widen_row(stored, 0, values);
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
  std::span<const std::byte> bytes_;
  std::map<std::string, const model::GgufTensor*> unclaimed_;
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

template <class Stored>
void widen_all(const Stored* from, std::span<float> out) {
  std::transform(from, from + out.size(), out.begin(), [](Stored value) { return widen(value); });
}

}  // namespace

Weights find_weights(const model::GgufFile& file, std::span<const std::byte> bytes,
                     const Architecture& shape) {
  Tensors tensors(file, bytes);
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

void widen_row(const Matrix& matrix, std::size_t row, std::span<float> out) {
  switch (matrix.encoding) {
    case Encoding::f32:
      widen_all(matrix.row<float>(row), out);
      break;
    case Encoding::f16:
      widen_all(matrix.row<Float16>(row), out);
      break;
    case Encoding::bf16:
      widen_all(matrix.row<BFloat16>(row), out);
      break;
    case Encoding::q8_0:
      for (std::size_t column = 0; column < out.size(); ++column) {
        const Q8Block& block = matrix.row<Q8Block>(row)[column / kBlock];
        out[column] = widen(block.scale) * static_cast<float>(block.codes[column % kBlock]);
      }
      break;
  }
}

}  // namespace nextok::runtime::native
