#include "gguf/writer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <vector>

#include "nextok/error.h"

namespace nextok::gguf {
namespace {

template <class Number>
void put(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_string(std::string& out, std::string_view text) {
  put(out, std::uint64_t{text.size()});
  out += text;
}

std::uint64_t padding_after(std::uint64_t bytes) {
  return (kDefaultAlignment - bytes % kDefaultAlignment) % kDefaultAlignment;
}

}  // namespace

std::string& Writer::start_value(const std::string& key, ValueType type) {
  std::erase_if(values_, [&](const auto& entry) { return entry.first == key; });
  std::string& encoded = values_.emplace_back(key, "").second;
  put(encoded, type);
  return encoded;
}

std::string& Writer::start_list(const std::string& key, ValueType type, std::uint64_t size) {
  std::string& encoded = start_value(key, ValueType::list);
  put(encoded, type);
  put(encoded, size);
  return encoded;
}

void Writer::set(const std::string& key, bool value) {
  put(start_value(key, ValueType::boolean), value);
}

void Writer::set(const std::string& key, std::uint16_t value) {
  put(start_value(key, ValueType::u16), value);
}

void Writer::set(const std::string& key, std::int32_t value) {
  put(start_value(key, ValueType::i32), value);
}

void Writer::set(const std::string& key, std::uint32_t value) {
  put(start_value(key, ValueType::u32), value);
}

void Writer::set(const std::string& key, float value) {
  put(start_value(key, ValueType::f32), value);
}

void Writer::set(const std::string& key, const std::string& value) {
  put_string(start_value(key, ValueType::string), value);
}

void Writer::set(const std::string& key, std::span<const std::int32_t> values) {
  start_list(key, ValueType::i32, values.size())
      .append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

void Writer::set(const std::string& key, std::span<const float> values) {
  start_list(key, ValueType::f32, values.size())
      .append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

void Writer::set(const std::string& key, const std::vector<bool>& values) {
  std::string& encoded = start_list(key, ValueType::boolean, values.size());
  for (const bool value : values) {
    put(encoded, value);
  }
}

void Writer::set(const std::string& key, const base::StringList& values) {
  std::string& encoded = start_list(key, ValueType::string, values.size());
  for (const std::string_view value : values) {
    put_string(encoded, value);
  }
}

void Writer::declare_tensor(const std::string& name, TensorType type, std::uint64_t rows,
                            std::uint64_t columns, std::uint64_t matrices) {
  std::vector<std::uint64_t> extents = {columns, rows, matrices};
  while (extents.size() > 1 && extents.back() == 1) {
    extents.pop_back();
  }
  put_string(tensors_, name);
  put(tensors_, static_cast<std::uint32_t>(extents.size()));
  for (const std::uint64_t extent : extents) {
    put(tensors_, extent);
  }
  put(tensors_, type);
  put(tensors_, data_bytes_);
  data_bytes_ += blocks_of(type).bytes_for(matrices * rows * columns);
  data_bytes_ += padding_after(data_bytes_);
  ++tensor_count_;
}

void Writer::start(const std::filesystem::path& path) {
  path_ = path;
  file_.reset(std::fopen(path.c_str(), "wb"));
  if (!file_) {
    fail();
  }
  std::string header(kMagic);
  put(header, kVersion);
  put(header, tensor_count_);
  put(header, std::uint64_t{values_.size()});
  for (const auto& [key, encoded] : values_) {
    put_string(header, key);
    header += encoded;
  }
  header += tensors_;
  header.append(padding_after(header.size()), '\0');
  append(std::as_bytes(std::span(header)));
}

void Writer::append(std::span<const std::byte> data) {
  if (std::fwrite(data.data(), 1, data.size(), file_.get()) != data.size()) {
    fail();
  }
  written_ += data.size();
}

void Writer::end_tensor() {
  static constexpr std::array<std::byte, kDefaultAlignment> kZeros = {};
  append(std::span(kZeros).first(padding_after(written_)));
}

void Writer::finish() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) {
    fail();
  }
  file_.reset();
}

void Writer::fail() const {
  const std::string cause = std::generic_category().message(errno);
  throw Error(fmt::format("cannot write {}: {}", path_.string(), cause));
}

}  // namespace nextok::gguf
