#include "runtime/random_gguf.h"

#include <ggml-cpp.h>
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

std::vector<std::string> write_split(const std::filesystem::path& whole, const std::string& stem,
                                     std::uint16_t count) {
  ggml_context* tensors = nullptr;
  const gguf_context_ptr source(gguf_init_from_file(whole.c_str(), {.ctx = &tensors}));
  const ggml_context_ptr owned(tensors);
  const std::int64_t total = gguf_get_n_tensors(source.get());
  std::vector<std::string> paths;
  for (std::uint16_t index = 0; index < count; ++index) {
    const gguf_context_ptr part(gguf_init_empty());
    if (index == 0) {
      gguf_set_kv(part.get(), source.get());
    }
    gguf_set_val_u16(part.get(), "split.no", index);
    gguf_set_val_u16(part.get(), "split.count", count);
    gguf_set_val_i32(part.get(), "split.tensors.count", static_cast<std::int32_t>(total));
    for (std::int64_t at = index - 1; index != 0 && at < total; at += count - 1) {
      gguf_add_tensor(part.get(), ggml_get_tensor(tensors, gguf_get_tensor_name(source.get(), at)));
    }
    paths.push_back(stem + "-0000" + std::to_string(index + 1) + "-of-0000" +
                    std::to_string(count) + ".gguf");
    gguf_write_to_file(part.get(), paths.back().c_str(), false);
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
