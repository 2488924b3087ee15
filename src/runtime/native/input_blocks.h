#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <tuple>
#include <type_traits>
#include <utility>

#include "base/exact_math.h"

// The forms to which activations are quantised for each kind of weight. Each SIMD target compiles
// this plain C++ with its own instructions, and all get the same result.
namespace nextok::runtime::native {

// The lengths of the formats' blocks.
inline constexpr std::size_t kBlock = 32;
inline constexpr std::size_t kSuperBlock = 256;

// Kernels split four bytes into the even pair and the odd pair. The 16-bit numbers that those
// multiply therefore lie in the order 0, 2, 1, 3.
constexpr std::size_t paired_place(std::size_t index) {
  return index / 4 * 4 + index % 2 * 2 + index / 2 % 2;
}

// For Encoding::narrow with blocks of 32. An activation is its code times the scale.
struct NarrowBlock {
  std::array<std::int8_t, kBlock> codes;
  float scale;
  float sum;  // Of the codes.
};

// For Encoding::narrow with blocks of 256.
struct NarrowSuperBlock {
  std::array<std::int8_t, kSuperBlock> codes;
  // Of the codes of each group, at paired_place(group).
  std::array<std::int16_t, kSuperBlock / 16> sums_of_16;
  std::array<std::int16_t, kSuperBlock / 32> sums_of_32;
  float scale;
};

// For Encoding::bytes. Codes of 16 bits are fine enough for a whole row to share one scale.
struct alignas(64) WideBlock {
  std::array<std::int16_t, kBlock> codes;
};

// The same for Encoding::table, with each code at paired_place(column).
struct PairedBlock : WideBlock {};

// For weights that are floats.
struct alignas(64) FloatBlock {
  std::array<float, kBlock> values;
};

// One Of<Block> for each form.
template <template <class> class Of>
using EachForm = std::tuple<Of<FloatBlock>, Of<WideBlock>, Of<PairedBlock>, Of<NarrowBlock>,
                            Of<NarrowSuperBlock>>;

// A row of floats or of Encoding::bytes is added up in this many partial sums.
inline constexpr std::size_t kRowSums = 8;

// Rounds values to codes so that the largest magnitude gets the highest code.
template <class Code>
class Rounding {
 public:
  Rounding(const float* values, std::size_t count) {
    // Magnitudes order as their bits do, with NaN above all. The lower bound keeps the inverse
    // finite.
    auto highest = std::bit_cast<std::int32_t>(1e-30F);
    for (std::size_t index = 0; index < count; ++index) {
      highest = std::max(highest, std::bit_cast<std::int32_t>(values[index]) & 0x7FFFFFFF);
    }
    const auto range = std::bit_cast<float>(highest);
    inverse_ = kTop / range;
    scale_ = std::isfinite(range) ? range / kTop : std::numeric_limits<float>::quiet_NaN();
  }

  // What a code is multiplied by. It is NaN if a value is not finite, so rounding hides no
  // overflow.
  [[nodiscard]] float scale() const { return scale_; }

  [[nodiscard]] Code code(float value) const {
    return static_cast<Code>(std::bit_cast<std::int32_t>(value * inverse_ + base::kRounder));
  }

 private:
  static constexpr float kTop = std::numeric_limits<Code>::max();

  float inverse_;
  float scale_;
};

template <std::size_t kCount>
float round_block(const float* __restrict values, std::array<std::int8_t, kCount>& codes) {
  const Rounding<std::int8_t> rounding(values, kCount);
  for (std::size_t column = 0; column < kCount; ++column) {
    codes[column] = rounding.code(values[column]);
  }
  return rounding.scale();
}

inline void convert_block(const float* __restrict values, NarrowBlock& block) {
  block.scale = round_block(values, block.codes);
  block.sum = static_cast<float>(std::accumulate(block.codes.begin(), block.codes.end(), 0));
}

inline void convert_block(const float* __restrict values, NarrowSuperBlock& block) {
  block.scale = round_block(values, block.codes);
  for (std::size_t group = 0; group < block.sums_of_32.size(); ++group) {
    const std::int8_t* codes = &block.codes[32 * group];
    const int first = std::accumulate(codes, codes + 16, 0);
    const int second = std::accumulate(codes + 16, codes + 32, 0);
    block.sums_of_16[paired_place(2 * group)] = static_cast<std::int16_t>(first);
    block.sums_of_16[paired_place(2 * group + 1)] = static_cast<std::int16_t>(second);
    block.sums_of_32[paired_place(group)] = static_cast<std::int16_t>(first + second);
  }
}

inline void convert_block(const float* __restrict values, FloatBlock& block) {
  std::copy_n(values, kBlock, block.values.begin());
}

template <class Block>
inline constexpr std::size_t kColumnsOf =
    std::is_same_v<Block, NarrowSuperBlock> ? kSuperBlock : kBlock;

// Writes block b of a row to out[b * stride], and returns the scale of the row as a whole.
template <class Block>
float convert_row(const float* __restrict row, std::size_t blocks, Block* out, std::size_t stride) {
  if constexpr (std::is_base_of_v<WideBlock, Block>) {
    const Rounding<std::int16_t> rounding(row, blocks * kBlock);
    for (std::size_t block = 0; block < blocks; ++block, row += kBlock) {
      std::int16_t* codes = out[block * stride].codes.data();
      for (std::size_t column = 0; column < kBlock; ++column) {
        codes[column] = rounding.code(row[column]);
      }
      for (std::size_t first = 0; std::is_same_v<Block, PairedBlock> && first < kBlock;
           first += 4) {
        std::swap(codes[first + 1], codes[first + 2]);
      }
    }
    return rounding.scale();
  } else {
    for (std::size_t block = 0; block < blocks; ++block) {
      convert_block(row + block * kColumnsOf<Block>, out[block * stride]);
    }
    return 1;
  }
}

}  // namespace nextok::runtime::native
