// Weights that need no unpacking, floats and signed bytes, times a tile of inputs. They are read as
// they lie in their rows. Each output has the eight partial sums of the scalar reference, in as
// many vectors as that takes.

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

#include "runtime/native/simd/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {

using SumTag = hn::CappedTag<float, kRowSums>;
using Sums = hn::Vec<SumTag>;
inline constexpr SumTag kSum;
inline constexpr std::size_t kSumLanes = hn::MaxLanes(kSum);
inline constexpr std::size_t kSumVectors = kRowSums / kSumLanes;

// 32 weights of one row, which add() multiplies by a block of input.
template <Encoding kEncoding>
struct PlainWeights {
  using Input = FloatBlock;
  static constexpr std::size_t kBytes = kBlock * (kEncoding == Encoding::f32 ? 4 : 2);

  static HWY_INLINE Sums load(const std::byte* block, std::size_t column) {
    if constexpr (kEncoding == Encoding::f32) {
      return hn::LoadU(kSum, reinterpret_cast<const float*>(block) + column);
    } else {
      const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, SumTag>(),
                                  reinterpret_cast<const std::uint16_t*>(block) + column);
      if constexpr (kEncoding == Encoding::f16) {
        return widen_f16(kSum, bits);
      } else {
        return hn::BitCast(kSum,
                           hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToSigned<SumTag>(), bits)));
      }
    }
  }

  template <std::size_t kRows>
  static HWY_INLINE void add(const std::byte* block, const Input* inputs,
                             Sums (&sums)[kRows][kSumVectors]) {
#pragma GCC unroll 8
    for (std::size_t column = 0; column < kBlock; column += kSumLanes) {
      const Sums weights = load(block, column);
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        Sums& sum = sums[row][column / kSumLanes % kSumVectors];
        sum = exact::fma(weights, hn::Load(kSum, &inputs[row].values[column]), sum);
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
  static HWY_INLINE void add(const std::byte* block, const Input* inputs,
                             Sums (&sums)[kRows][kSumVectors]) {
    const hn::RebindToSigned<SumTag> ints;
    std::uint16_t bits = 0;
    std::memcpy(&bits, block, sizeof bits);
    const Sums scale = widen_f16(kSum, hn::Set(hn::Rebind<std::uint16_t, SumTag>(), bits));
    const auto* codes = reinterpret_cast<const std::int8_t*>(block + 2);
#pragma GCC unroll 8
    for (std::size_t part = 0; part < kSumVectors; ++part) {
      const std::size_t first = 2 * kSumLanes * part;
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        const auto products = dot_fours(ints, codes + first, &inputs[row].codes[first]);
        sums[row][part] = exact::fma(hn::ConvertTo(kSum, products), scale, sums[row][part]);
      }
    }
  }
};

template <class Weights, std::size_t kOutputs, std::size_t kRows>
HWY_INLINE void add_block(const std::array<const std::byte*, kOutputs>& starts, std::size_t offset,
                          const typename Weights::Input* inputs,
                          Sums (&sums)[kOutputs][kRows][kSumVectors]) {
  constexpr std::size_t kAhead = 2560 / kOutputs;
#pragma GCC unroll 4
  for (std::size_t output = 0; output < kOutputs; ++output) {
    for (std::size_t line = 0; line < Weights::kBytes; line += 64) {
      hwy::Prefetch(starts[output] + offset + kAhead + line);
    }
    Weights::add(starts[output] + offset, inputs, sums[output]);
  }
}

// The matrix and the tile are copies, which the compiler knows that no store can change.
template <class Weights, std::size_t kRows>
HWY_NOINLINE void multiply_plain_rows(const Matrix matrix, Panels panels, const Tile tile,
                                      float* out, std::size_t stride) {
  using Input = Weights::Input;
  constexpr std::size_t kOutputs = plain_panel_rows(kRows);
  const std::size_t row_bytes = matrix.row_bytes();
  const std::size_t whole_bytes = matrix.columns / kBlock * Weights::kBytes;
  for (std::size_t index = 0; index < panels.count; ++index) {
    const Panel panel = panels[index];
    const auto starts = find_rows<kOutputs>(matrix, row_bytes, panel);
    Sums sums[kOutputs][kRows][kSumVectors];
#pragma GCC unroll 16
    for (std::size_t at = 0; at < kOutputs * kRows * kSumVectors; ++at) {
      sums[at / kSumVectors / kRows][at / kSumVectors % kRows][at % kSumVectors] = hn::Zero(kSum);
    }
    const auto* inputs = static_cast<const Input*>(tile.blocks);
    for (std::size_t offset = 0; offset < whole_bytes; offset += Weights::kBytes, inputs += kRows) {
      add_block<Weights>(starts, offset, inputs, sums);
    }
    // Only a row of floats can end inside a block.
    if (std::is_same_v<Input, FloatBlock> && whole_bytes != row_bytes) {
      alignas(float) std::array<std::array<std::byte, Weights::kBytes>, kOutputs> padded = {};
#pragma GCC unroll 4
      for (std::size_t output = 0; output < kOutputs; ++output) {
        std::copy(starts[output] + whole_bytes, starts[output] + row_bytes, padded[output].begin());
        Weights::add(padded[output].data(), inputs, sums[output]);
      }
    }
#pragma GCC unroll 8
    for (std::size_t at = 0; at < kOutputs * kRows; ++at) {
      if (const std::size_t place = panel.first + at / kRows * panel.step; place < matrix.rows) {
        out[at % kRows * stride + place] =
            exact::total(sums[at / kRows][at % kRows]) * tile.scales[at % kRows];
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
