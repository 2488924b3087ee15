#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gguf/format.h"

namespace nextok::test {

using Metadata =
    std::map<std::string, std::variant<bool, std::uint32_t, float, std::string,
                                       std::vector<std::int32_t>, std::vector<std::string>>>;

struct RandomTensor {
  std::uint64_t rows = 1;
  std::uint64_t columns = 1;
  std::string_view type = "f32";
  float deviation = 0.1F;
  float mean = 0;
  std::uint64_t matrices = 1;
};
using RandomTensors = std::map<std::string, RandomTensor>;

const gguf::Blocks& blocks_named(std::string_view type);

// The same arguments give the same weights. Only the types that an import writes, and bf16, have
// the mean and the deviation.
void write_random_gguf(const std::filesystem::path& path, const Metadata& metadata,
                       const RandomTensors& tensors);

// Writes a copy in parts named STEM-00001-of-0000N.gguf, and returns their paths. The first has the
// metadata alone, and the others take the tensors in turn.
std::vector<std::string> write_split(const std::filesystem::path& whole, const Metadata& metadata,
                                     const std::string& stem, std::uint16_t count);

// A new name in the temporary folder. The file is removed with this object.
class TemporaryFile {
 public:
  TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace nextok::test
