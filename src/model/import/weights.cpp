#include "model/import/weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/narrow.h"
#include "gguf/quantize.h"

namespace nextok::model {
namespace {

constexpr std::uint64_t kChunkValues = std::uint64_t{1} << 18U;

bool is_matrix(const PlannedTensor& tensor) { return tensor.source.shape.size() == 2; }

gguf::TensorType stored_type(const PlannedTensor& tensor, WeightType weights) {
  if (!is_matrix(tensor) || weights == WeightType::f32) {
    return gguf::TensorType::f32;
  }
  const std::uint64_t block = gguf::blocks_of(gguf::TensorType::q8_0).weights;
  const bool whole_blocks = tensor.source.shape.back() % block == 0;
  return weights == WeightType::q8_0 && whole_blocks ? gguf::TensorType::q8_0
                                                     : gguf::TensorType::f16;
}

// The numbers are those of general.file_type.
std::uint32_t file_type(WeightType weights) {
  if (weights == WeightType::f32) {
    return 0;
  }
  return weights == WeightType::f16 ? 1 : 7;
}

void check_range(const StoredTensor& source, std::span<const float> values, gguf::TensorType type) {
  float limit = std::numeric_limits<float>::max();
  if (type != gguf::TensorType::f32) {
    // A block of q8_0 is 8-bit integers times an f16 scale.
    limit = type == gguf::TensorType::f16 ? base::kLargestF16 : base::kLargestF16 * 127;
  }
  for (const float value : values) {
    if (!(std::abs(value) <= limit)) {
      const std::string advice =
          std::isfinite(value)
              ? fmt::format("too large for {}; import with f32 weights", gguf::blocks_of(type).name)
              : "so the checkpoint is damaged";
      throw InputError(
          fmt::format("{}: {} holds {}, {}", source.file.string(), source.name, value, advice));
    }
  }
}

// Reorders the rows of each head from a0 a1 ... b0 b1 ... to a0 b0 a1 b1 ...
void interleave_heads(std::vector<float>& values, std::size_t head_rows, std::size_t columns) {
  const std::vector<float> halves = values;
  for (std::size_t row = 0; row < values.size() / columns; ++row) {
    const std::size_t in_head = row % head_rows;
    const std::size_t from = (row - in_head) + (in_head / 2) + (in_head % 2 * (head_rows / 2));
    std::copy_n(&halves[from * columns], columns, &values[row * columns]);
  }
}

template <class Progress>
void append_tensor(const PlannedTensor& tensor, gguf::TensorType type, gguf::Writer& writer,
                   const Progress& progress) {
  // A vector goes through as rows of one value, so that a bias is reordered as its matrix is.
  const std::uint64_t rows = tensor.source.shape.front();
  const std::uint64_t columns = is_matrix(tensor) ? tensor.source.shape.back() : 1;
  const std::uint64_t group = std::max(tensor.interleaved_head, 1U);
  const std::uint64_t step = group * std::max<std::uint64_t>(kChunkValues / (group * columns), 1);
  TensorReader reader(tensor.source);
  std::vector<float> values;
  for (std::uint64_t row = 0; row < rows; row += step) {
    progress(tensor.source.bytes / rows * row);
    const std::uint64_t count = std::min(step, rows - row);
    values.resize(count * columns);
    reader.read(values);
    check_range(tensor.source, values, type);
    if (tensor.interleaved_head != 0) {
      interleave_heads(values, tensor.interleaved_head, columns);
    }
    writer.append(gguf::quantize(values, type));
  }
  writer.end_tensor();
}

}  // namespace

void declare_weights(std::span<const PlannedTensor> plan, WeightType weights,
                     gguf::Writer& writer) {
  writer.set("general.file_type", file_type(weights));
  writer.set("general.quantization_version", gguf::kQuantizationVersion);
  for (const PlannedTensor& tensor : plan) {
    const std::vector<std::uint64_t>& shape = tensor.source.shape;
    writer.declare_tensor(tensor.name, stored_type(tensor, weights),
                          is_matrix(tensor) ? shape.front() : 1, shape.back());
  }
}

void append_weights(std::span<const PlannedTensor> plan, WeightType weights, gguf::Writer& writer,
                    const Reporter& reporter) {
  std::uint64_t total = 0;
  for (const PlannedTensor& tensor : plan) {
    total += tensor.source.bytes;
  }
  std::uint64_t done = 0;
  const auto progress = [&](std::uint64_t of_tensor) {
    reporter.progress("importing", done + of_tensor, total);
  };
  for (const PlannedTensor& tensor : plan) {
    append_tensor(tensor, stored_type(tensor, weights), writer, progress);
    done += tensor.source.bytes;
  }
  progress(0);
}

}  // namespace nextok::model
