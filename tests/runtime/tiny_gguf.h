#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "runtime/random_gguf.h"

namespace nextok::test {

// A model of the native runtime's families, in any weight type, with no tokenizer. Edit the
// description, then write it.
class TinyGguf {
 public:
  static constexpr std::uint32_t kVocabulary = 203;

  explicit TinyGguf(const std::string& architecture = "llama", std::string_view type = "q8_0",
                    std::uint32_t head_size = 32, std::uint32_t layers = 2);

  // The file lasts as long as this object.
  const std::filesystem::path& write() const;

  Metadata keys;
  RandomTensors tensors;

 private:
  TemporaryFile file_;
};

}  // namespace nextok::test
