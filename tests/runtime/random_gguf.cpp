#include "runtime/random_gguf.h"

#include <unistd.h>

#include "model/import/gguf_writer.h"
#include "support/random.h"

namespace nextok::test {

void write_random_gguf(const std::filesystem::path& path, const Metadata& metadata,
                       const RandomTensors& tensors) {
  model::GgufWriter writer;
  for (const auto& entry : metadata) {
    std::visit([&](const auto& value) { writer.set(entry.first, value); }, entry.second);
  }
  for (const auto& [name, tensor] : tensors) {
    writer.declare_tensor(name, tensor.type, tensor.rows, tensor.columns);
  }
  std::filesystem::remove(path);  // A runtime may have the last version mapped.
  writer.start(path);
  Random random(1);
  for (const auto& [name, tensor] : tensors) {
    std::vector<float> values(tensor.rows * tensor.columns);
    for (float& value : values) {
      value = tensor.mean + tensor.deviation * random.bell();
    }
    const auto columns = static_cast<std::int64_t>(tensor.columns);
    std::vector<std::byte> stored(tensor.rows * ggml_row_size(tensor.type, columns));
    ggml_quantize_chunk(tensor.type, values.data(), stored.data(), 0,
                        static_cast<std::int64_t>(tensor.rows), columns, nullptr);
    writer.append(stored);
    writer.end_tensor();
  }
  writer.finish();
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
