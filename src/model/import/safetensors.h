#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace nextok::model {

// A tensor whose bytes are known to lie within its file, apart from those of every other.
struct StoredTensor {
  enum class Type : std::uint8_t { f32, f16, bf16 };

  std::string name;
  std::filesystem::path file;
  Type type = Type::f32;
  std::vector<std::uint64_t> shape;
  std::uint64_t offset = 0;  // From the start of the file.
  std::uint64_t bytes = 0;
};

using StoredTensors = std::map<std::string, StoredTensor>;

// The tensors of model.safetensors, or else of the shards that model.safetensors.index.json names.
StoredTensors list_tensors(const std::filesystem::path& folder);

// Reads a tensor's values in order, a part at a time.
class TensorReader {
 public:
  explicit TensorReader(const StoredTensor& tensor);

  void read(std::span<float> values);
  // Goes on from the value with this index.
  void seek(std::uint64_t index);

 private:
  template <class Stored>
  void read_as(std::span<Stored> values);
  template <class Half>
  void read_widened(std::span<float> values);

  StoredTensor::Type type_;
  base::File file_;
  std::uint64_t start_;
  std::uint64_t offset_;
};

}  // namespace nextok::model
