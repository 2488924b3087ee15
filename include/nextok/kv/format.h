#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "nextok/kv/view.h"

namespace nextok::kv {

// How a cache stores its numbers. The affine types keep codes of 8 or 4 bits, and an f16 scale and
// bias for each group of channels.
enum class Type : std::uint8_t { f32, f16, bf16, affine8, affine4 };

constexpr bool is_affine(Type type) { return type == Type::affine8 || type == Type::affine4; }

std::string_view name(Type type);
std::string_view name(Scalar type);

// Throws InputError, listing the names, for any other text.
Type parse_type(std::string_view text);

inline constexpr std::size_t kMaxHeads = 1024;
inline constexpr std::size_t kMaxHeadSize = 512;

// What one layer's cache holds.
struct Format {
  std::size_t heads = 0;  // Key and value heads, not query heads.
  std::size_t head_size = 0;
  Type type = Type::f32;
  Scalar source = Scalar::f32;  // What is appended and read back.
  std::size_t group = 64;       // Affine types only: 64 or 32, and a divisor of head_size.
  bool rotate = false;          // Affine types only: a Hadamard rotation before quantising.
  std::size_t context = std::numeric_limits<std::size_t>::max();  // The most tokens in a row.
  // A sliding window: a token attends only to this many, itself included. 0 is no window.
  std::size_t window = 0;
  // With a window, trim() can undo the last append and this many tokens before it. A cache may free
  // what only a longer trim would need.
  std::size_t rollback = 64;

  bool operator==(const Format&) const = default;
};

// The first position that the token at `position` attends to.
constexpr std::size_t window_start(const Format& format, std::size_t position) {
  return format.window != 0 && position >= format.window ? position - format.window + 1 : 0;
}

// Throws InputError for a format that no cache can have.
void validate(const Format& format);

// The stored size of one token's keys and values.
std::size_t bytes_per_token(const Format& format);

}  // namespace nextok::kv
