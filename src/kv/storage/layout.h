#pragma once

#include <cstddef>

#include "nextok/kv/format.h"
#include "nextok/kv/host_cache.h"

namespace nextok::kv {

// Four-bit codes are packed in runs of this many channels: the first half of a run in the low
// nibbles of its bytes, and the second half in the high ones.
inline constexpr std::size_t kRun = 32;
inline constexpr std::size_t kRunBytes = kRun / 2;
inline constexpr std::size_t kMaxGroups = kMaxHeadSize / kRun;

// The highest 4-bit and 8-bit codes.
inline constexpr float kMaxCode4 = 15;
inline constexpr float kMaxCode8 = 255;

constexpr std::size_t divide_up(std::size_t count, std::size_t step) {
  return (count + step - 1) / step;
}

constexpr std::size_t round_up(std::size_t count, std::size_t step) {
  return divide_up(count, step) * step;
}

// The size of a unit: one number, or one byte of codes.
constexpr std::size_t unit_bytes(Type type) {
  if (is_affine(type)) {
    return 1;
  }
  return type == Type::f32 ? 4 : 2;
}

enum class Part { keys, values };

// Where things lie in a page. A record is one token's key or value for one head, and a block holds
// kPageTokens records, interleaved.
struct Layout {
  explicit Layout(const Format& format)
      : type(format.type),
        head_size(format.head_size),
        group(format.group),
        groups(is_affine(type) ? head_size / group : 0),
        units(type == Type::affine4 ? head_size / 2 : head_size),
        code_bytes(units * unit_bytes(type)),
        record_bytes(code_bytes + 2 * groups * sizeof(Float16)),
        block_bytes(record_bytes * kPageTokens),
        page_bytes(2 * format.heads * block_bytes) {}

  // From the start of the page.
  [[nodiscard]] std::size_t block(std::size_t head, Part part) const {
    return (2 * head + (part == Part::values ? 1 : 0)) * block_bytes;
  }

  [[nodiscard]] std::size_t scale_in_record(std::size_t index) const {
    return code_bytes + index * sizeof(Float16);
  }
  [[nodiscard]] std::size_t bias_in_record(std::size_t index) const {
    return scale_in_record(groups + index);
  }

  // From the start of the block: one group's scales or biases, for every token.
  [[nodiscard]] std::size_t scales(std::size_t index) const {
    return scale_in_record(index) * kPageTokens;
  }
  [[nodiscard]] std::size_t biases(std::size_t index) const { return scales(groups + index); }

  Type type;
  std::size_t head_size;
  std::size_t group;
  std::size_t groups;
  std::size_t units;
  std::size_t code_bytes;
  std::size_t record_bytes;
  std::size_t block_bytes;
  std::size_t page_bytes;
};

}  // namespace nextok::kv
