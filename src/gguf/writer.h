#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/string_list.h"
#include "gguf/format.h"

namespace nextok::gguf {

// Writes a GGUF file front to back, so that no tensor need be held in memory: first set every key
// and declare every tensor, then start(), append the tensors' data in order, and finish().
class Writer {
 public:
  // A key that is set again moves to the end.
  void set(const std::string& key, bool value);
  void set(const std::string& key, std::uint16_t value);
  void set(const std::string& key, std::int32_t value);
  void set(const std::string& key, std::uint32_t value);
  void set(const std::string& key, float value);
  void set(const std::string& key, const std::string& value);
  void set(const std::string& key, const char* value) = delete;  // It would convert to bool.
  void set(const std::string& key, std::span<const std::int32_t> values);
  void set(const std::string& key, std::span<const float> values);
  void set(const std::string& key, const std::vector<bool>& values);
  void set(const std::string& key, const base::StringList& values);
  // A stack of several `matrices` has three axes, and one row alone has one.
  void declare_tensor(const std::string& name, TensorType type, std::uint64_t rows,
                      std::uint64_t columns, std::uint64_t matrices = 1);

  void start(const std::filesystem::path& path);
  void append(std::span<const std::byte> data);
  void end_tensor();
  // Returns once the data is on the disk.
  void finish();

 private:
  // Returns the place for the value's bytes.
  std::string& start_value(const std::string& key, ValueType type);
  std::string& start_list(const std::string& key, ValueType type, std::uint64_t size);
  [[noreturn]] void fail() const;

  std::vector<std::pair<std::string, std::string>> values_;  // Each key, and its encoded value.
  std::string tensors_;                                      // Their encoded descriptions.
  std::uint64_t tensor_count_ = 0;
  std::uint64_t data_bytes_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::filesystem::path path_;
  std::uint64_t written_ = 0;
};

}  // namespace nextok::gguf
