// Weights that need unpacking, times a tile of inputs. Each lane of a vector works on another row
// of weights, and adds up that row in the order of the scalar reference. Nothing is summed across
// lanes, so the width of a vector changes no bit.
//
// A few rows of input multiply each weight as it is unpacked. For more, 256 columns are
// unpacked into memory, and the inputs pass over them a few rows at a time.

#if defined(NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_BLOCKS_INL_H
#undef NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_BLOCKS_INL_H
#else
#define NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_BLOCKS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/native/simd/panel_block-inl.h"
#include "runtime/native/simd/unpacked-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {

// The sums for this many rows still leave enough registers for their operands.
inline constexpr std::size_t kPassRows = HWY_TARGET == HWY_AVX3 ? 8 : 6;

HWY_NOINLINE inline void store_totals(const Floats* totals, const Tile& tile, const Matrix& matrix,
                                      Panel panel, float* out, std::size_t stride) {
  const bool is_whole = panel.first + (kLanes - 1) * panel.step < matrix.rows;
  const std::size_t rows = is_whole ? kLanes : whole_parts(matrix.rows - panel.first, panel.step);
  for (std::size_t input = 0; input < tile.rows; ++input) {
    const Floats scaled = hn::Mul(totals[input], hn::Set(kFloat, tile.scales[input]));
    float* first = out + input * stride + panel.first;
    if (is_whole && panel.step == 1) {
      hn::StoreU(scaled, kFloat, first);
      continue;
    }
    float lanes[kLanes];
    hn::StoreU(scaled, kFloat, lanes);
    for (std::size_t lane = 0; lane < rows; ++lane) {
      first[lane * panel.step] = lanes[lane];
    }
  }
}

// Multiplies by the weights that are complete once the four columns from kColumn on are unpacked.
template <std::size_t kColumn, class Weights, std::size_t kRows>
HWY_INLINE void multiply_unpacked(const Weights& weights, const typename Weights::Input* inputs,
                                  Ints (&products)[kRows], Floats (&totals)[kRows]) {
  constexpr std::size_t kDone = kColumn % Weights::kColumns + 4;
  inputs += kColumn / Weights::kColumns * kRows;
  if constexpr (kDone % Weights::kStep == 0) {
    weights.add_step(kDone / Weights::kStep - 1, inputs, products);
  }
  if constexpr (kDone == Weights::kColumns) {
    weights.finish(inputs, products, totals);
    clear(products);
  }
}

template <std::size_t kIndex, class Weights, std::size_t kRows, std::size_t... kWord>
HWY_NOINLINE void multiply_directly(const Matrix& matrix, Panel panel, const Tile& tile, float* out,
                                    std::size_t stride,
                                    std::index_sequence<kWord...> /*words of a block*/) {
  using Block = PanelBlock<kIndex>;
  const std::size_t row_bytes = matrix.columns / Block::kColumns * Block::kBytes;
  const RowStarts rows = find_rows<kLanes>(matrix, row_bytes, panel);
  const auto* inputs = static_cast<const Weights::Input*>(tile.blocks);
  Floats totals[kRows];
  for (Floats& total : totals) {
    total = hn::Zero(kFloat);
  }
  for (std::size_t offset = 0; offset < row_bytes; offset += Block::kBytes) {
    Block block;
    Weights weights;
    Ints products[kRows];
    clear(products);
    ((block.template load<4 * kWord>(rows, offset), weights.template unpack<4 * kWord>(block),
      multiply_unpacked<4 * kWord>(weights, inputs, products, totals)),
     ...);
    inputs += Block::kColumns / Weights::kColumns * kRows;
  }
  Floats copies[kRows];  // Passing the totals themselves would keep them out of registers.
  for (std::size_t row = 0; row < kRows; ++row) {
    copies[row] = totals[row];
  }
  store_totals(copies, tile, matrix, panel, out, stride);
}

// kRows rows of input pass over some unpacked weights. Formats of one form share this code.
template <class Weights, std::size_t kRows>
HWY_NOINLINE void multiply_pass(const Weights* weights, std::size_t count,
                                const typename Weights::Input* inputs, std::size_t stride,
                                Floats* totals) {
  constexpr std::size_t kSteps = Weights::kColumns / Weights::kStep;
  Floats sums[kRows];
#pragma GCC unroll 8
  for (std::size_t row = 0; row < kRows; ++row) {
    sums[row] = totals[row];
  }
  for (std::size_t index = 0; index < count; ++index, inputs += stride) {
    Ints products[kRows];
    clear(products);
    if constexpr (Weights::kColumns == kBlock) {
#pragma GCC unroll 8
      for (std::size_t step = 0; step < kSteps; ++step) {
        weights[index].add_step(step, inputs, products);
      }
    } else {
#pragma GCC unroll 1
      for (std::size_t step = 0; step < kSteps; ++step) {
        weights[index].add_step(step, inputs, products);
      }
    }
    weights[index].finish(inputs, products, sums);
  }
#pragma GCC unroll 8
  for (std::size_t row = 0; row < kRows; ++row) {
    totals[row] = sums[row];
  }
}

template <class Weights, std::size_t... kLess>
constexpr auto passes_by_rows(std::index_sequence<kLess...> /*rows, less one*/) {
  return std::array{multiply_pass<Weights, kLess + 1>...};
}

template <std::size_t kIndex, class Weights, std::size_t... kWord>
HWY_NOINLINE void multiply_in_passes(const Matrix& matrix, Panel panel, const Tile& tile,
                                     float* out, std::size_t stride,
                                     std::index_sequence<kWord...> /*words of a block*/) {
  using Block = PanelBlock<kIndex>;
  static constexpr auto kPasses = passes_by_rows<Weights>(std::make_index_sequence<kPassRows>());
  const std::size_t row_bytes = matrix.columns / Block::kColumns * Block::kBytes;
  const RowStarts rows = find_rows<kLanes>(matrix, row_bytes, panel);
  const auto* inputs = static_cast<const Weights::Input*>(tile.blocks);
  Floats totals[kTileRows];
  for (std::size_t row = 0; row < tile.rows; ++row) {
    totals[row] = hn::Zero(kFloat);
  }
  for (std::size_t offset = 0; offset < row_bytes;) {
    Weights weights[kSuperBlock / Weights::kColumns];
    std::size_t count = 0;
    for (; count < std::size(weights) && offset < row_bytes; offset += Block::kBytes) {
      Block block;
      ((block.template load<4 * kWord>(rows, offset),
        weights[count + 4 * kWord / Weights::kColumns].template unpack<4 * kWord>(block)),
       ...);
      count += Block::kColumns / Weights::kColumns;
    }
    for (std::size_t row = 0; row < tile.rows;) {
      // Two passes of 4 rows beat one of 6 and one of 2.
      const std::size_t left = tile.rows - row;
      const std::size_t size = left <= kPassRows ? left : std::min(kPassRows, left / 2);
      kPasses[size - 1](weights, count, inputs + row, tile.rows, totals + row);
      row += size;
    }
    inputs += count * tile.rows;
  }
  store_totals(totals, tile, matrix, panel, out, stride);
}

template <std::size_t kIndex, class Dot, std::size_t... kLess>
HWY_INLINE void multiply_by_rows(
    const Matrix& matrix, Panels panels, const Tile& tile, float* out, std::size_t stride,
    std::index_sequence<kLess...> /*rows that go directly, less one*/) {
  using Weights = Unpacked<kIndex, Dot>;
  using Words = std::make_index_sequence<PanelBlock<kIndex>::kColumns / 4>;
  using Kernel = void (*)(const Matrix&, Panel, const Tile&, float*, std::size_t, Words);
  static constexpr Kernel kKernels[] = {multiply_directly<kIndex, Weights, kLess + 1>...,
                                        multiply_in_passes<kIndex, Weights>};
  const Kernel kernel = kKernels[std::min(tile.rows, std::size(kKernels)) - 1];
  for (std::size_t index = 0; index < panels.count; ++index) {
    kernel(matrix, panels[index], tile, out, stride, Words());
  }
}

template <std::size_t kIndex, class Dot>
void multiply_blocks(const Matrix& matrix, Panels panels, const Tile& tile, float* out,
                     std::size_t stride) {
  // A large block leaves no registers for more than two rows. Targets that emulate fused
  // multiply-add would gain little for the code.
  constexpr std::size_t kRoom = PanelBlock<kIndex>::kColumns == kBlock ? 6 : 2;
  constexpr std::size_t kDirectRows = NEXTOK_NO_VECTORS || HWY_TARGET == HWY_SSE4 ? 0 : kRoom;
  multiply_by_rows<kIndex, Dot>(matrix, panels, tile, out, stride,
                                std::make_index_sequence<kDirectRows>());
}

}  // namespace nextok::runtime::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
