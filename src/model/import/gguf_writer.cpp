#include "model/import/gguf_writer.h"

#include <fmt/format.h>
#include <ggml-cpp.h>
#include <gguf.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <vector>

#include "nextok/error.h"

namespace nextok::model {

GgufWriter::GgufWriter() : header_(gguf_init_empty(), gguf_free), file_(nullptr, std::fclose) {}

void GgufWriter::set(const std::string& key, bool value) {
  gguf_set_val_bool(header_.get(), key.c_str(), value);
}

void GgufWriter::set(const std::string& key, std::int32_t value) {
  gguf_set_val_i32(header_.get(), key.c_str(), value);
}

void GgufWriter::set(const std::string& key, std::uint32_t value) {
  gguf_set_val_u32(header_.get(), key.c_str(), value);
}

void GgufWriter::set(const std::string& key, float value) {
  gguf_set_val_f32(header_.get(), key.c_str(), value);
}

void GgufWriter::set(const std::string& key, const std::string& value) {
  gguf_set_val_str(header_.get(), key.c_str(), value.c_str());
}

void GgufWriter::set(const std::string& key, std::span<const std::int32_t> values) {
  gguf_set_arr_data(header_.get(), key.c_str(), GGUF_TYPE_INT32, values.data(), values.size());
}

void GgufWriter::set(const std::string& key, std::span<const std::string> values) {
  std::vector<const char*> pointers;
  pointers.reserve(values.size());
  for (const std::string& value : values) {
    pointers.push_back(value.c_str());
  }
  gguf_set_arr_str(header_.get(), key.c_str(), pointers.data(), pointers.size());
}

void GgufWriter::declare_tensor(const std::string& name, ggml_type type, std::uint64_t rows,
                                std::uint64_t columns) {
  // The header copies the description, so its context need not outlive this call.
  const ggml_context_ptr context(
      ggml_init({.mem_size = ggml_tensor_overhead(), .mem_buffer = nullptr, .no_alloc = true}));
  ggml_tensor* tensor = ggml_new_tensor_2d(context.get(), type, static_cast<std::int64_t>(columns),
                                           static_cast<std::int64_t>(rows));
  gguf_add_tensor(header_.get(), ggml_set_name(tensor, name.c_str()));
}

void GgufWriter::start(const std::filesystem::path& path) {
  path_ = path;
  file_.reset(std::fopen(path.c_str(), "wb"));
  if (!file_) {
    fail();
  }
  std::vector<std::byte> header(gguf_get_meta_size(header_.get()));
  gguf_get_meta_data(header_.get(), header.data());
  append(header);
}

void GgufWriter::append(std::span<const std::byte> data) {
  if (std::fwrite(data.data(), 1, data.size(), file_.get()) != data.size()) {
    fail();
  }
  written_ += data.size();
}

void GgufWriter::end_tensor() {
  const std::size_t alignment = gguf_get_alignment(header_.get());
  if (const std::size_t excess = written_ % alignment; excess != 0) {
    append(std::vector<std::byte>(alignment - excess));
  }
}

void GgufWriter::finish() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) {
    fail();
  }
  file_.reset();
}

void GgufWriter::fail() const {
  const std::string cause = std::generic_category().message(errno);
  throw Error(fmt::format("cannot write {}: {}", path_.string(), cause));
}

}  // namespace nextok::model
