#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// How a GGUF weight format is described. A description only says where things lie in a block; the
// scalar reference and the SIMD kernels both read blocks through it.
namespace nextok::runtime::native {

// Some neighbouring bits of one byte of a block.
struct Bits {
  std::size_t byte = 0;
  std::size_t shift = 0;
  std::size_t count = 0;
};

// An integer in a block. Formats split some over two bytes, and `high` then has the upper bits.
struct Field {
  Bits low = {};
  Bits high = {};
  bool is_signed = false;  // Only for a whole byte.

  [[nodiscard]] constexpr std::size_t bits() const { return low.count + high.count; }
};

constexpr Field no_field(std::size_t /*index*/) { return {}; }

enum class Encoding : std::uint8_t {
  f32,
  f16,
  bf16,
  bytes,   // d and 32 signed bytes. They multiply 16-bit inputs.
  table,   // Codes of 4 bits that stand for signed bytes. They multiply 16-bit inputs.
  narrow,  // Unsigned codes of up to 6 bits. They multiply 8-bit inputs.
};

// A quantised block has an f16 number d, perhaps another one, dmin, and a code for each column.
// Neighbouring columns form groups, each with an integer scale and min:
//
//   weight = d * scale * (code - code_zero)          if there is no dmin
//   weight = d * scale * code + min_sign * dmin * min  if there is
//
// A group's scale is its scale field less scale_zero. A scale or min that has no field is 1.
struct Format {
  std::string_view name;
  std::uint32_t ggml_type = 0;
  Encoding encoding = Encoding::narrow;
  std::size_t columns = 1;  // In a block.
  std::size_t bytes = 0;
  std::size_t group = 32;  // 16 or 32 columns.
  std::size_t d_at = 0;
  std::optional<std::size_t> dmin_at = {};
  int min_sign = -1;
  Field (*code)(std::size_t column) = no_field;
  int code_zero = 0;
  std::optional<std::array<std::int8_t, 16>> code_values = {};  // What each code stands for.
  Field (*scale)(std::size_t group) = no_field;
  int scale_zero = 0;
  Field (*min)(std::size_t group) = no_field;

  [[nodiscard]] constexpr bool is_quantized() const { return columns > 1; }
  // Whether kernels read it as it lies, without unpacking.
  [[nodiscard]] constexpr bool is_plain() const {
    return !is_quantized() || encoding == Encoding::bytes;
  }
};

// Codes of `bits` bits from byte `first` on. Each run of `run` bytes holds that many columns in its
// lowest bits, the next as many in the bits above those, and so on.
constexpr Bits layered(std::size_t first, std::size_t run, std::size_t bits, std::size_t column) {
  const std::size_t layers = 8 / bits;
  const std::size_t layer = column / run;
  return {first + layer / layers * run + column % run, layer % layers * bits, bits};
}

// Codes of `bits` bits from byte `first` on, one after another.
constexpr Bits packed(std::size_t first, std::size_t bits, std::size_t index) {
  return layered(first, 1, bits, index);
}

}  // namespace nextok::runtime::native
