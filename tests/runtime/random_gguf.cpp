#include "runtime/random_gguf.h"

#include <unistd.h>

#include <stdexcept>

#include "base/file.h"
#include "gguf/file.h"
#include "gguf/quantize.h"
#include "gguf/writer.h"
#include "runtime/arithmetic/random_matrix.h"
#include "support/random.h"

namespace nextok::test {

namespace {

std::vector<std::byte> random_weights(RandomTensor tensor, Random& random) {
  tensor.rows *= tensor.matrices;
  const gguf::Blocks& blocks = blocks_named(tensor.type);
  if (blocks.weights == 1 || blocks.type == gguf::TensorType::q8_0) {
    std::vector<float> values(tensor.rows * tensor.columns);
    for (float& value : values) {
      value = tensor.mean + tensor.deviation * random.bell();
    }
    return gguf::quantize(values, blocks.type);
  }
  const auto* format = runtime::native::find_format(static_cast<std::uint32_t>(blocks.type));
  // In a format that the native runtime lacks, zeros are valid weights.
  return format != nullptr ? RandomMatrix(*format, tensor.rows, tensor.columns, random).bytes()
                           : std::vector<std::byte>(blocks.bytes_for(tensor.rows * tensor.columns));
}

gguf::Writer writer_with(const Metadata& metadata) {
  gguf::Writer writer;
  for (const auto& entry : metadata) {
    std::visit([&](const auto& value) { writer.set(entry.first, value); }, entry.second);
  }
  return writer;
}

}  // namespace

const gguf::Blocks& blocks_named(std::string_view type) {
  for (std::uint32_t code = 0; code < 100; ++code) {
    if (const auto* blocks = gguf::find_blocks(gguf::TensorType{code});
        blocks && blocks->name == type) {
      return *blocks;
    }
  }
  throw std::invalid_argument(std::string(type));
}

void write_random_gguf(const std::filesystem::path& path, const Metadata& metadata,
                       const RandomTensors& tensors) {
  gguf::Writer writer = writer_with(metadata);
  for (const auto& [name, tensor] : tensors) {
    writer.declare_tensor(name, blocks_named(tensor.type).type, tensor.rows, tensor.columns,
                          tensor.matrices);
  }
  std::filesystem::remove(path);  // A runtime may have the last version mapped.
  writer.start(path);
  Random random(1);
  for (const auto& [name, tensor] : tensors) {
    writer.append(random_weights(tensor, random));
    writer.end_tensor();
  }
  writer.finish();
}

std::vector<std::string> write_split(const std::filesystem::path& whole, const Metadata& metadata,
                                     const std::string& stem, std::uint16_t count) {
  const gguf::File source(whole);
  const base::MappedFile mapped(base::File(whole, "the whole model"));
  std::vector<std::string> paths;
  for (std::uint16_t index = 0; index < count; ++index) {
    gguf::Writer part = writer_with(index == 0 ? metadata : Metadata());
    part.set("split.no", index);
    part.set("split.count", count);
    part.set("split.tensors.count", static_cast<std::int32_t>(source.tensors().size()));
    std::vector<gguf::Tensor> tensors;
    for (std::size_t at = index - 1U; index != 0 && at < source.tensors().size();
         at += count - 1U) {
      const gguf::Tensor& tensor = tensors.emplace_back(source.tensors()[at]);
      part.declare_tensor(tensor.name, tensor.type, tensor.shape.size() == 2 ? tensor.shape[1] : 1,
                          tensor.shape[0]);
    }
    paths.push_back(stem + "-0000" + std::to_string(index + 1) + "-of-0000" +
                    std::to_string(count) + ".gguf");
    part.start(paths.back());
    for (const gguf::Tensor& tensor : tensors) {
      part.append(mapped.bytes().subspan(tensor.offset, tensor.bytes));
      part.end_tensor();
    }
    part.finish();
  }
  return paths;
}

TemporaryFile::TemporaryFile() {
  std::string name = std::filesystem::temp_directory_path() / "nextok-tiny-XXXXXX";
  close(mkstemp(name.data()));
  path_ = name;
}

TemporaryFile::~TemporaryFile() {
  std::error_code ignored;
  std::filesystem::remove(path_, ignored);
}

}  // namespace nextok::test
