#pragma once

#include <cstddef>

#include "runtime/native/formats/formats.h"

namespace nextok::runtime::native {

constexpr std::size_t whole_parts(std::size_t count, std::size_t part) {
  return (count + part - 1) / part;
}

// Weights as the file has them: one row for each output, one column for each input.
struct Matrix {
  const std::byte* data = nullptr;
  const Format* format = nullptr;  // One of kFormats.
  std::size_t rows = 0;
  std::size_t columns = 0;  // Whole blocks of the format.

  [[nodiscard]] std::size_t row_bytes() const { return columns / format->columns * format->bytes; }
  [[nodiscard]] const std::byte* row(std::size_t index) const { return data + index * row_bytes(); }
  [[nodiscard]] Matrix slice(std::size_t first, std::size_t count) const {
    return {row(first), format, count, columns};
  }
};

}  // namespace nextok::runtime::native
