#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "nextok/half.h"

namespace nextok::runtime::native {

// The columns that kernels take at a time.
inline constexpr std::size_t kBlock = 32;

constexpr std::size_t whole_parts(std::size_t count, std::size_t part) {
  return (count + part - 1) / part;
}

// GGUF's Q8_0: each weight is its code times the scale.
struct Q8Block {
  Float16 scale;
  std::array<std::int8_t, kBlock> codes;
};
static_assert(sizeof(Q8Block) == 34);

enum class Encoding : std::uint8_t { f32, f16, bf16, q8_0 };

// Weights as the file has them: one row for each output, one column for each input.
struct Matrix {
  const std::byte* data = nullptr;
  Encoding encoding = Encoding::f32;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t row_bytes = 0;

  template <class Stored>
  [[nodiscard]] const Stored* row(std::size_t index) const {
    return reinterpret_cast<const Stored*>(data + index * row_bytes);
  }
};

}  // namespace nextok::runtime::native
