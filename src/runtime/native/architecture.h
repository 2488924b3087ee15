#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "gguf/file.h"
#include "nextok/error.h"

namespace nextok::runtime::native {

// Something that the native runtime does not compute, though llama.cpp may.
class Unsupported : public InputError {
 public:
  explicit Unsupported(const std::string& what)
      : InputError("the native runtime does not support " + what) {}
};

enum class Family : std::uint8_t { llama, qwen2, qwen3 };

// The numbers in a GGUF's metadata that shape the forward pass.
struct Architecture {
  Family family = Family::llama;
  std::size_t vocabulary = 0;
  std::size_t context = 0;
  std::size_t layers = 0;
  std::size_t width = 0;
  std::size_t feed_forward = 0;
  std::size_t heads = 0;
  std::size_t kv_heads = 0;
  std::size_t head_size = 0;
  float norm_epsilon = 0;
  float rope_base = 0;
  float rope_linear_factor = 1;  // Linear scaling divides every frequency by this.

  [[nodiscard]] std::size_t query_width() const { return heads * head_size; }
  [[nodiscard]] std::size_t kv_width() const { return kv_heads * head_size; }
};

// Throws Unsupported for another architecture, and for any key of this one that it does not know:
// ignoring a key could change the maths in silence.
Architecture read_architecture(const gguf::File& file);

}  // namespace nextok::runtime::native
