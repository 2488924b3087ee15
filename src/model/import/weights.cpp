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

gguf::TensorType stored_type(const PlannedTensor& tensor, WeightType weights) {
  if (tensor.shape.size() == 1 || tensor.conversion.keeps_f32 || weights == WeightType::f32) {
    return gguf::TensorType::f32;
  }
  const std::uint64_t block = gguf::blocks_of(gguf::TensorType::q8_0).weights;
  const bool whole_blocks = tensor.shape.back() % block == 0;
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

// Reads whole rows from `first` on, in the GGUF's order. Rows that are neighbours in the checkpoint
// too are read together.
void read_rows(TensorReader& reader, const Transpose& order, std::uint64_t first,
               std::uint64_t columns, std::span<float> values) {
  const std::uint64_t count = values.size() / columns;
  for (std::uint64_t row = 0; row < count;) {
    const std::uint64_t source = order.source_of(first + row);
    std::uint64_t run = 1;
    while (row + run < count && order.source_of(first + row + run) == source + run) {
      ++run;
    }
    reader.seek(source * columns);
    reader.read(values.subspan(row * columns, run * columns));
    row += run;
  }
}

void reorder_columns(std::vector<float>& values, const Transpose& order, std::uint64_t columns) {
  const std::vector<float> before = values;
  for (std::size_t start = 0; start < values.size(); start += columns) {
    for (std::size_t column = 0; column < columns; ++column) {
      values[start + column] = before[start + order.source_of(column)];
    }
  }
}

void change_values(std::span<float> values, ValueChange change) {
  for (float& value : values) {
    // In double, exp rounds to the same float with any C library, and the file is hashed.
    value =
        change == ValueChange::add_one ? value + 1 : static_cast<float>(-std::exp(double{value}));
  }
}

template <class Progress>
void append_part(const StoredTensor& part, const Conversion& conversion, gguf::TensorType type,
                 gguf::Writer& writer, const Progress& progress) {
  const std::uint64_t rows = part.shape.front();
  const std::uint64_t columns = part.shape.size() == 2 ? part.shape.back() : 1;
  const std::uint64_t step = std::max<std::uint64_t>(kChunkValues / columns, 1);
  TensorReader reader(part);
  std::vector<float> values;
  for (std::uint64_t row = 0; row < rows; row += step) {
    progress(part.bytes / rows * row);
    values.resize(std::min(step, rows - row) * columns);
    read_rows(reader, conversion.rows, row, columns, values);
    if (conversion.columns.moves()) {
      reorder_columns(values, conversion.columns, columns);
    }
    if (conversion.values != ValueChange::none) {
      change_values(values, conversion.values);
    }
    check_range(part, values, type);
    writer.append(gguf::quantize(values, type));
  }
}

}  // namespace

void declare_weights(std::span<const PlannedTensor> plan, WeightType weights,
                     gguf::Writer& writer) {
  writer.set("general.file_type", file_type(weights));
  writer.set("general.quantization_version", gguf::kQuantizationVersion);
  for (const PlannedTensor& tensor : plan) {
    const Shape& shape = tensor.shape;
    writer.declare_tensor(tensor.name, stored_type(tensor, weights),
                          shape.size() == 1 ? 1 : shape[shape.size() - 2], shape.back(),
                          tensor.parts.size());
  }
}

void append_weights(std::span<const PlannedTensor> plan, WeightType weights, gguf::Writer& writer,
                    const Reporter& reporter) {
  std::uint64_t total = 0;
  for (const PlannedTensor& tensor : plan) {
    for (const StoredTensor& part : tensor.parts) {
      total += part.bytes;
    }
  }
  std::uint64_t done = 0;
  const auto progress = [&](std::uint64_t of_part) {
    reporter.progress("importing", done + of_part, total);
  };
  for (const PlannedTensor& tensor : plan) {
    for (const StoredTensor& part : tensor.parts) {
      append_part(part, tensor.conversion, stored_type(tensor, weights), writer, progress);
      done += part.bytes;
    }
    writer.end_tensor();
  }
  progress(0);
}

}  // namespace nextok::model
