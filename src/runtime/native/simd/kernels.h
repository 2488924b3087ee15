#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/native/input_blocks.h"
#include "runtime/native/matrix.h"

namespace nextok::runtime::native {

// The most rows of input in a tile: for weights that are unpacked first, and for plain ones.
inline constexpr std::size_t kTileRows = 64;
inline constexpr std::size_t kPlainTileRows = 8;

// A panel is the rows of a matrix that a kernel takes together. Rows past the matrix's end are left
// out, but a panel's first row is never among those.
struct Panel {
  std::size_t first = 0;
  std::size_t step = 1;  // From one of its rows to the next.
};

// `count` panels, whose first rows are `advance` apart.
struct Panels {
  Panel first;
  std::size_t advance = 1;
  std::size_t count = 1;

  [[nodiscard]] Panel operator[](std::size_t index) const {
    return {first.first + index * advance, first.step};
  }
};

// The rows in a panel of plain weights: as many as eight vectors of sums have room for.
constexpr std::size_t plain_panel_rows(std::size_t lanes, std::size_t tile_rows) {
  return whole_parts(lanes, kRowSums) *
         std::min<std::size_t>(std::bit_floor(kPlainTileRows / tile_rows), 4);
}

// Some rows of input, padded with zeros to whole blocks.
struct Tile {
  const void* blocks = nullptr;   // [block][row], in the form that the weights multiply.
  const float* scales = nullptr;  // Of each row as a whole.
  std::size_t rows = 0;
};

// out[r * stride + w] = reference::dot(weight row w, input row r), for each w in the panels.
using Multiply = void (*)(const Matrix& weights, Panels panels, const Tile& input, float* out,
                          std::size_t stride);

// convert_row() for one form of input.
template <class Block>
using Convert = float (*)(const float* row, std::size_t blocks, Block* out, std::size_t stride);

enum class Activation : std::uint8_t { silu, gelu, sigmoid };

// The matrix of a delta net's head lies in tiles of this many columns: [tile][key channel][column].
inline constexpr std::size_t kDeltaTile = 32;

// One head of a gated delta net, over some tokens. See layers/delta_net.h.
struct DeltaWork {
  const float* from;  // The matrix before the tokens.
  float* to;          // The matrix after them. It may be `from`.
  std::size_t key_size;
  std::size_t value_size;  // Whole tiles.
  std::size_t tokens;      // At least 1.

  // The first token's. Those of the next are `stride` further on.
  const float* queries;
  const float* keys;
  const float* values;
  const float* betas;
  const float* decays;
  std::size_t stride;

  float* outputs;
  std::size_t output_stride;
};

// The kernels of one SIMD target. Every target gives the same bits.
struct Kernels {
  std::string_view name;
  // The optional instructions for dot products that these use, if any.
  std::string_view extension;
  std::size_t lanes;  // Of a vector, and so the rows in a panel of weights that are not plain.

  EachForm<Convert> convert;
  std::array<Multiply, kFormats.size()> multiply;  // For each of kFormats.

  // gates = activation(gates) * values.
  void (*gate)(Activation activation, std::span<float> gates, const float* values);
  void (*silu)(std::span<float> row);
  void (*soft_cap)(std::span<float> row, float cap);
  // out = the sum, in order, of inputs[tap] * weights[tap], where each has out's size.
  void (*convolve)(std::span<const float* const> inputs, const float* weights,
                   std::span<float> out);
  void (*delta_rule)(const DeltaWork& work);
};

// The name of the instructions for integer dot products that this CPU adds to a SIMD target which
// it can run. It is empty if there are none.
std::string_view dot_extension(std::string_view target);

// Those that this CPU can run, best first. A target comes twice if the CPU has its extension.
const std::vector<Kernels>& supported_kernels();

// Those that NEXTOK_SIMD names, or else the best.
const Kernels& active_kernels();

}  // namespace nextok::runtime::native
