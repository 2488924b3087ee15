// Weights that need no unpacking, floats and signed bytes, times a tile of inputs. They are read as
// they lie in their rows. Each output has the eight partial sums of the scalar reference, in as
// many vectors as that takes. A vector of 16 lanes holds two outputs side by side.

#if defined(NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_PLAIN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_PLAIN_INL_H
#undef NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_PLAIN_INL_H
#else
#define NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_PLAIN_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

#include "runtime/native/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {

inline constexpr std::size_t kSumLanes = std::min(kLanes, kRowSums);
inline constexpr std::size_t kSumVectors = kRowSums / kSumLanes;
inline constexpr std::size_t kSideBySide = kLanes / kSumLanes;

// The steps that know about outputs side by side. `rows` has where each one's weights start.

#if HWY_TARGET == HWY_AVX3

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_weights(Tag tag, const std::byte* const* rows, std::size_t offset) {
  using Lane = hn::TFromD<Tag>;
  const hn::Half<Tag> half;
  return hn::Combine(tag, hn::LoadU(half, reinterpret_cast<const Lane*>(rows[1] + offset)),
                     hn::LoadU(half, reinterpret_cast<const Lane*>(rows[0] + offset)));
}

HWY_INLINE Halves load_scales(const std::byte* const* rows, std::size_t offset) {
  const hn::Half<HalfTag> half;
  return hn::Combine(kHalf, hn::Set(half, load_bits(rows[1] + offset)),
                     hn::Set(half, load_bits(rows[0] + offset)));
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_inputs(Tag tag, const hn::TFromD<Tag>* inputs) {
  // The form without a mask makes g++ 12 warn.
  const __m256i half = _mm256_load_si256(reinterpret_cast<const __m256i*>(inputs));
  return hn::BitCast(tag, Ints{_mm512_maskz_broadcast_i64x4(0xFF, half)});
}

HWY_INLINE float total_of_side(Floats (&sums)[kSumVectors], std::size_t side) {
  const hn::Half<exact::Tag> half;
  return exact::total_of_lanes(
      half, side == 0 ? hn::LowerHalf(half, sums[0]) : hn::UpperHalf(half, sums[0]));
}

#else

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_weights(Tag tag, const std::byte* const* rows, std::size_t offset) {
  return hn::LoadU(tag, reinterpret_cast<const hn::TFromD<Tag>*>(*rows + offset));
}

HWY_INLINE Halves load_scales(const std::byte* const* rows, std::size_t offset) {
  return hn::Set(kHalf, load_bits(*rows + offset));
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_inputs(Tag tag, const hn::TFromD<Tag>* inputs) {
  return hn::Load(tag, inputs);
}

HWY_INLINE float total_of_side(Floats (&sums)[kSumVectors], std::size_t /*side*/) {
  return exact::total(sums);
}

#endif

// A row's lane i gets the products at columns 2 i and 2 i + 1, and at the two that lie 16 further
// on.
HWY_INLINE Ints dot_fours(const std::byte* const* rows, std::size_t offset,
                          const std::int16_t* inputs) {
#if NEXTOK_NO_VECTORS
  const auto* codes = reinterpret_cast<const std::int8_t*>(*rows + offset);
  std::int32_t sums[kLanes] = {};
  for (std::size_t column = 0; column < 2 * kLanes; ++column) {
    sums[column / 2] += codes[column] * inputs[column] + codes[column + 16] * inputs[column + 16];
  }
  return hn::LoadU(kInt, sums);
#else
  const hn::Rebind<std::int8_t, ShortTag> bytes;
  Ints even = hn::Zero(kInt);
  Ints odd = hn::Zero(kInt);
  for (const std::size_t half : {std::size_t{0}, kBlock / 2}) {
    const Shorts codes = hn::PromoteTo(kShort, load_weights(bytes, rows, offset + half));
    even =
        hn::ReorderWidenMulAccumulate(kInt, codes, load_inputs(kShort, inputs + half), even, odd);
  }
  return hn::RearrangeToOddPlusEven(even, odd);
#endif
}

// add() multiplies the 32 weights at `offset` of the rows that lie side by side by a block of
// input.
template <Encoding kEncoding>
struct PlainWeights {
  using Input = FloatBlock;
  static constexpr std::size_t kBytes = kBlock * (kEncoding == Encoding::f32 ? 4 : 2);

  static HWY_INLINE Floats load(const std::byte* const* rows, std::size_t offset) {
    if constexpr (kEncoding == Encoding::f32) {
      return load_weights(kFloat, rows, offset);
    } else if constexpr (kEncoding == Encoding::f16) {
      return widen_f16(kFloat, load_weights(kHalf, rows, offset));
    } else {
      const Ints bits = hn::PromoteTo(kInt, load_weights(kHalf, rows, offset));
      return hn::BitCast(kFloat, hn::ShiftLeft<16>(bits));
    }
  }

  template <std::size_t kRows>
  static HWY_INLINE void add(const std::byte* const* rows, std::size_t offset, const Input* inputs,
                             Floats (&sums)[kRows][kSumVectors]) {
#pragma GCC unroll 8
    for (std::size_t column = 0; column < kBlock; column += kSumLanes) {
      const Floats weights = load(rows, offset + column * kBytes / kBlock);
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        Floats& sum = sums[row][column / kSumLanes % kSumVectors];
        sum = exact::fma(weights, load_inputs(kFloat, &inputs[row].values[column]), sum);
      }
    }
  }
};

// An f16 scale, then 32 signed bytes.
template <>
struct PlainWeights<Encoding::bytes> {
  using Input = WideBlock;
  static constexpr std::size_t kBytes = 2 + kBlock;

  template <std::size_t kRows>
  static HWY_INLINE void add(const std::byte* const* rows, std::size_t offset, const Input* inputs,
                             Floats (&sums)[kRows][kSumVectors]) {
    const Floats scales = widen_f16(kFloat, load_scales(rows, offset));
#pragma GCC unroll 8
    for (std::size_t part = 0; part < kSumVectors; ++part) {
      const std::size_t first = 2 * kSumLanes * part;
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        const Ints products = dot_fours(rows, offset + 2 + first, &inputs[row].codes[first]);
        sums[row][part] = exact::fma(hn::ConvertTo(kFloat, products), scales, sums[row][part]);
      }
    }
  }
};

template <class Weights, std::size_t kOutputs, std::size_t kRows>
HWY_INLINE void add_block(const std::array<const std::byte*, kOutputs>& starts, std::size_t offset,
                          const typename Weights::Input* inputs,
                          Floats (&sums)[kOutputs / kSideBySide][kRows][kSumVectors]) {
  constexpr std::size_t kAhead = 2560 / kOutputs;
#pragma GCC unroll 8
  for (std::size_t output = 0; output < kOutputs; ++output) {
    for (std::size_t line = 0; line < Weights::kBytes; line += 64) {
      hwy::Prefetch(starts[output] + offset + kAhead + line);
    }
    if (output % kSideBySide == 0) {
      Weights::add(&starts[output], offset, inputs, sums[output / kSideBySide]);
    }
  }
}

// The matrix and the tile are copies, which the compiler knows that no store can change.
template <class Weights, std::size_t kRows>
HWY_NOINLINE void multiply_plain_rows(const Matrix matrix, Panels panels, const Tile tile,
                                      float* out, std::size_t stride) {
  using Input = Weights::Input;
  constexpr std::size_t kOutputs = plain_panel_rows(kLanes, kRows);
  const std::size_t row_bytes = matrix.row_bytes();
  const std::size_t whole_bytes = matrix.columns / kBlock * Weights::kBytes;
  for (std::size_t index = 0; index < panels.count; ++index) {
    const Panel panel = panels[index];
    auto starts = find_rows<kOutputs>(matrix, row_bytes, panel);
    Floats sums[kOutputs / kSideBySide][kRows][kSumVectors];
#pragma GCC unroll 16
    for (std::size_t at = 0; at < kOutputs / kSideBySide * kRows * kSumVectors; ++at) {
      sums[at / kSumVectors / kRows][at / kSumVectors % kRows][at % kSumVectors] = hn::Zero(kFloat);
    }
    const auto* inputs = static_cast<const Input*>(tile.blocks);
    for (std::size_t offset = 0; offset < whole_bytes; offset += Weights::kBytes, inputs += kRows) {
      add_block<Weights>(starts, offset, inputs, sums);
    }
    // Only a row of floats can end inside a block.
    if (std::is_same_v<Input, FloatBlock> && whole_bytes != row_bytes) {
      alignas(float) std::array<std::array<std::byte, Weights::kBytes>, kOutputs> padded = {};
#pragma GCC unroll 8
      for (std::size_t output = 0; output < kOutputs; ++output) {
        std::copy(starts[output] + whole_bytes, starts[output] + row_bytes, padded[output].begin());
        starts[output] = padded[output].data();
      }
#pragma GCC unroll 4
      for (std::size_t output = 0; output < kOutputs; output += kSideBySide) {
        Weights::add(&starts[output], 0, inputs, sums[output / kSideBySide]);
      }
    }
#pragma GCC unroll 16
    for (std::size_t at = 0; at < kOutputs * kRows; ++at) {
      const std::size_t output = at / kRows;
      const std::size_t row = at % kRows;
      if (const std::size_t place = panel.first + output * panel.step; place < matrix.rows) {
        out[row * stride + place] =
            total_of_side(sums[output / kSideBySide][row], output % kSideBySide) * tile.scales[row];
      }
    }
  }
}

template <class Weights, std::size_t... kLess>
constexpr auto plain_kernels_by_rows(std::index_sequence<kLess...> /*rows, less one*/) {
  return std::array{multiply_plain_rows<Weights, kLess + 1>...};
}

template <Encoding kEncoding>
void multiply_plain(const Matrix& matrix, Panels panels, const Tile& tile, float* out,
                    std::size_t stride) {
  static constexpr auto kKernels =
      plain_kernels_by_rows<PlainWeights<kEncoding>>(std::make_index_sequence<kPlainTileRows>());
  kKernels[tile.rows - 1](matrix, panels, tile, out, stride);
}

}  // namespace nextok::runtime::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
