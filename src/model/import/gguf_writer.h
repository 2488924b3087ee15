#pragma once

#include <ggml.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

struct gguf_context;

namespace nextok::model {

// Writes a GGUF file front to back, so that no tensor need be held in memory: first set every key
// and declare every tensor, then start(), append the tensors' data in order, and finish().
class GgufWriter {
 public:
  GgufWriter();

  void set(const std::string& key, bool value);
  void set(const std::string& key, std::int32_t value);
  void set(const std::string& key, std::uint32_t value);
  void set(const std::string& key, float value);
  void set(const std::string& key, const std::string& value);
  void set(const std::string& key, const char* value) = delete;  // It would convert to bool.
  void set(const std::string& key, std::span<const std::int32_t> values);
  void set(const std::string& key, std::span<const std::string> values);
  void declare_tensor(const std::string& name, ggml_type type, std::uint64_t rows,
                      std::uint64_t columns);

  void start(const std::filesystem::path& path);
  void append(std::span<const std::byte> data);
  void end_tensor();
  // Returns once the data is on the disk.
  void finish();

 private:
  [[noreturn]] void fail() const;

  std::unique_ptr<gguf_context, void (*)(gguf_context*)> header_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::filesystem::path path_;
  std::uint64_t written_ = 0;
};

}  // namespace nextok::model
