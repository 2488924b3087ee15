#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/random_gguf.h"

namespace nextok::test {

// The architectures whose layers are unlike Llama's.
inline constexpr std::array kTinyFamilies = {"gemma3", "gemma4",    "lfm2",
                                             "qwen35", "qwen35moe", "qwen3moe"};

// A random model of one of them, with the vocabulary of tiny_model.h. It has four layers, a window
// of 24 tokens, and for Qwen3.5 a draft head. Edit the description, then write it.
class TinyFamily {
 public:
  explicit TinyFamily(const std::string& architecture, std::string_view type = "f32");

  // The file lasts as long as this object.
  const std::filesystem::path& write() const;

  Metadata keys;
  RandomTensors tensors;

 private:
  TemporaryFile file_;
};

}  // namespace nextok::test
