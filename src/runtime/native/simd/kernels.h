#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/native/matrix.h"

namespace nextok::runtime::native {

// The most input rows that pass over a block of weights while it is in registers.
inline constexpr std::size_t kTileRows = 8;

inline constexpr std::size_t kGroup =
    4;  // Neighbouring weight rows whose sums are folded together.
inline constexpr std::size_t kRuns = 4;

// Some of a matrix's rows, as runs of one length, which is a multiple of kGroup. They may reach
// past the last row, but among those that are read together the first must be the lowest.
struct Runs {
  std::array<std::size_t, kRuns> starts = {};
  std::size_t length = 0;
};

// How many runs are read side by side: as many as eight vectors of sums have room for.
constexpr std::size_t runs_together(std::size_t inputs) {
  return std::clamp<std::size_t>(std::bit_floor(kTileRows / inputs), 1, kRuns);
}

template <class Number>
struct alignas(64) InputBlock {
  std::array<Number, kBlock> values;
};
using CodeBlock = InputBlock<std::int16_t>;
using FloatBlock = InputBlock<float>;

// Up to kTileRows rows of input, as [block][row] and padded with zeros to whole blocks. Q8_0
// weights read `codes`, each row of which has one scale; the others read `floats`.
struct Tile {
  const CodeBlock* codes = nullptr;
  const float* scales = nullptr;
  const FloatBlock* floats = nullptr;
  std::size_t rows = 0;
};

// No result depends on how many rows a tile has, or on which of a matrix's rows a call covers.
struct Kernels {
  std::string_view name;

  // Writes block b of a row to out[b * stride], and returns what its codes are multiplied by. That
  // is NaN for a row that is not finite.
  float (*quantize)(const float* row, std::size_t blocks, CodeBlock* out, std::size_t stride);

  // out[r * stride + w] = input row r times weight row w, for each w in the runs.
  void (*multiply)(const Matrix& weights, const Runs& runs, const Tile& input, float* out,
                   std::size_t stride);

  // gate = silu(gate) * up.
  void (*swiglu)(float* gate, const float* up, std::size_t blocks);
};

// Those that this CPU can run, best first.
const std::vector<Kernels>& supported_kernels();

// Those that NEXTOK_SIMD names, or else the best.
const Kernels& active_kernels();

}  // namespace nextok::runtime::native
