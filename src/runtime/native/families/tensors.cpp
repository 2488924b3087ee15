#include "runtime/native/families/tensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/native/reference.h"
#include "runtime/native/unsupported.h"

namespace nextok::runtime::native {

Tensors::Tensors(const gguf::File& file, std::vector<base::MappedFile>& mapped) {
  const auto map_part = [&](const gguf::File& part) {
    const base::File opened(part.path(), "model file " + part.path().string());
    add(part, mapped.emplace_back(opened).bytes());
  };
  map_part(file);
  std::ranges::for_each(gguf::later_parts(file), map_part);
}

void Tensors::add(const gguf::File& part, std::span<const std::byte> bytes) {
  for (const gguf::Tensor& tensor : part.tensors()) {
    if (tensor.offset + tensor.bytes > bytes.size()) {
      throw InputError("model file " + part.path().string() + " changed while it was loading");
    }
    if (!unclaimed_.emplace(tensor.name, Stored{tensor, &bytes[tensor.offset]}).second) {
      throw Unsupported("two tensors named " + tensor.name);
    }
  }
}

Matrix Tensors::matrix(const std::string& name, std::size_t rows, std::size_t columns,
                       std::size_t depth) {
  const auto entry = unclaimed_.extract(name);
  if (entry.empty()) {
    throw Unsupported("a model without the tensor " + name);
  }
  const auto& [tensor, data] = entry.mapped();
  const Format* format = find_format(static_cast<std::uint32_t>(tensor.type));
  if (format == nullptr) {
    throw Unsupported(
        fmt::format("weights of type {}, as in {}", gguf::blocks_of(tensor.type).name, name));
  }
  const auto padded = [](std::vector<std::uint64_t> shape) {
    shape.resize(gguf::kMaxRank, 1);
    return shape;
  };
  if (padded(tensor.shape) != padded({columns, rows, depth}) || tensor.bytes == 0) {
    throw Unsupported(fmt::format("the shape {} for {}", tensor.shape, name));
  }
  if (tensor.offset % alignof(float) != 0) {
    throw Unsupported("the misaligned tensor " + name);
  }
  return {.data = data, .format = format, .rows = depth * rows, .columns = columns};
}

std::vector<float> Tensors::vector(const std::string& name, std::size_t size) {
  const Matrix stored = matrix(name, 1, size);
  std::vector<float> values(size);
  reference::dequantize(stored, 0, values);
  return values;
}

Projection Tensors::projection(const std::string& name, std::size_t rows, std::size_t columns) {
  Projection result = {matrix(name + ".weight", rows, columns)};
  if (has(name + ".bias")) {
    result.bias = vector(name + ".bias", rows);
  }
  return result;
}

void Tensors::refuse_others() const {
  if (!unclaimed_.empty()) {
    throw Unsupported("the tensor " + unclaimed_.begin()->first);
  }
}

}  // namespace nextok::runtime::native
