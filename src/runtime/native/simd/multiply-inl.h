// Weights times a tile of inputs. Every output is one vector of sums that takes the blocks of its
// row in order, and is then folded in one fixed way. Tiles differ only in which outputs share a
// loop, so their results are the same to the bit.

#if defined(NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_INL_H
#undef NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_INL_H
#else
#define NEXTOK_RUNTIME_NATIVE_SIMD_MULTIPLY_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <type_traits>
#include <utility>

#include "runtime/native/simd/kernels.h"
#include "runtime/native/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {

using IntTag = hn::RebindToSigned<FloatTag>;
using CodeTag = hn::CappedTag<std::int16_t, kBlock>;
inline constexpr IntTag kInt;
inline constexpr CodeTag kCode;
inline constexpr std::size_t kCodeLanes = hn::MaxLanes(kCode);
inline constexpr std::size_t kParts = kBlock / kCodeLanes;

inline constexpr std::size_t kPrefetchBytes =
    2560;  // Shared among the runs that are read together.

// Not std::array, whose constructor GCC compiles without the target's options, which fails on NEON.
template <std::size_t Inputs>
using Sums = Floats[Inputs];
template <std::size_t Inputs>
using Group = Sums<Inputs>[kGroup];

template <class Half>
using HighwayHalf =
    std::conditional_t<std::is_same_v<Half, Float16>, hwy::float16_t, hwy::bfloat16_t>;

template <class Half, class Bits>
HWY_INLINE Floats widen_bits(Bits bits) {
  return hn::PromoteTo(kFloat, hn::BitCast(hn::Rebind<HighwayHalf<Half>, FloatTag>(), bits));
}

HWY_INLINE Floats load_wide(const float* from) { return hn::LoadU(kFloat, from); }

template <class Half>
HWY_INLINE Floats load_wide(const Half* from) {
  return widen_bits<Half>(hn::LoadU(hn::Rebind<std::uint16_t, FloatTag>(), &from->bits));
}

template <std::size_t Inputs>
HWY_INLINE void add_block(const Q8Block* block, const CodeBlock* inputs, Sums<Inputs>& sums) {
  hn::Vec<CodeTag> codes[kParts];
  for (std::size_t part = 0; part < kParts; ++part) {
    codes[part] = hn::PromoteTo(
        kCode, hn::LoadU(hn::Rebind<std::int8_t, CodeTag>(), &block->codes[part * kCodeLanes]));
  }
  const Floats scale =
      widen_bits<Float16>(hn::Set(hn::Rebind<std::uint16_t, FloatTag>(), block->scale.bits));
  HWY_UNROLL(8)
  for (std::size_t input = 0; input < Inputs; ++input) {
    auto even = hn::Zero(kInt);
    auto odd = hn::Zero(kInt);
    for (std::size_t part = 0; part < kParts; ++part) {
      const auto values = hn::Load(kCode, &inputs[input].values[part * kCodeLanes]);
      even = hn::ReorderWidenMulAccumulate(kInt, codes[part], values, even, odd);
    }
    const Floats dot = hn::ConvertTo(kFloat, hn::RearrangeToOddPlusEven(even, odd));
    sums[input] = hn::MulAdd(dot, scale, sums[input]);
  }
}

template <std::size_t Inputs, class Stored>
HWY_INLINE void add_block(const Stored* block, const FloatBlock* inputs, Sums<Inputs>& sums) {
  for (std::size_t lane = 0; lane < kBlock; lane += kLanes) {
    const Floats weights = load_wide(block + lane);
    HWY_UNROLL(8)
    for (std::size_t input = 0; input < Inputs; ++input) {
      sums[input] = hn::MulAdd(weights, hn::Load(kFloat, &inputs[input].values[lane]), sums[input]);
    }
  }
}

// The sums of several weight rows, which share their loads of the inputs.
template <std::size_t Inputs, class Stored, std::size_t Rows, class Block>
HWY_INLINE void sum_rows(const std::array<const Stored*, Rows>& rows, const Block* inputs,
                         std::size_t blocks, Group<Inputs> (&groups)[Rows], std::size_t member) {
  constexpr std::size_t kStep = std::is_same_v<Stored, Q8Block> ? 1 : kBlock;
  Sums<Inputs> sums[Rows];
  for (Sums<Inputs>& row : sums) {
    for (Floats& sum : row) {
      sum = hn::Zero(kFloat);
    }
  }
  for (std::size_t at = 0; at < blocks * kStep; at += kStep, inputs += Inputs) {
    HWY_UNROLL(4)
    for (std::size_t row = 0; row < Rows; ++row) {
      for (std::size_t line = 0; line < kStep * sizeof(Stored); line += 64) {
        hwy::Prefetch(reinterpret_cast<const char*>(rows[row] + at) + kPrefetchBytes / Rows + line);
      }
      add_block<Inputs>(rows[row] + at, inputs, sums[row]);
    }
  }
  for (std::size_t row = 0; row < Rows; ++row) {
    for (std::size_t input = 0; input < Inputs; ++input) {
      groups[row][member][input] = sums[row][input];
    }
  }
}

// Adds the columns after the last whole block, which only rows of plain numbers can have.
template <std::size_t Inputs, class Stored>
HWY_NOINLINE void add_remainder(const Stored* row, const FloatBlock* inputs, std::size_t columns,
                                Sums<Inputs>& sums) {
  const std::size_t blocks = columns / kBlock;
  std::array<Stored, kBlock> padded = {};
  std::copy_n(row + blocks * kBlock, columns % kBlock, padded.begin());
  add_block<Inputs>(padded.data(), inputs + blocks * Inputs, sums);
}

// Stores an input's four totals, each added up in the same order, times its scale if there are any.
template <std::size_t Inputs>
HWY_INLINE void fold(const Group<Inputs>& sums, std::size_t input, const float* scales,
                     float* out) {
  const float scale = scales ? scales[input] : 1;
#if HWY_TARGET == HWY_SCALAR
  for (const Sums<Inputs>& row : sums) {
    *out++ = hn::GetLane(row[input]) * scale;
  }
#else
  const auto add_pairs = [](auto tag, Floats x, Floats y) HWY_ATTR {
    const auto low = hn::InterleaveLower(tag, hn::BitCast(tag, x), hn::BitCast(tag, y));
    const auto high = hn::InterleaveUpper(tag, hn::BitCast(tag, x), hn::BitCast(tag, y));
    return hn::Add(hn::BitCast(kFloat, low), hn::BitCast(kFloat, high));
  };
  const Floats quads = add_pairs(hn::Repartition<std::uint64_t, FloatTag>(),
                                 add_pairs(kFloat, sums[0][input], sums[1][input]),
                                 add_pairs(kFloat, sums[2][input], sums[3][input]));
  const hn::FixedTag<float, kGroup> quad;
  alignas(64) std::array<float, kLanes> lanes;
  hn::Store(quads, kFloat, lanes.data());
  auto total = hn::Load(quad, lanes.data());
  for (std::size_t lane = kGroup; lane < kLanes; lane += kGroup) {
    total = hn::Add(total, hn::Load(quad, &lanes[lane]));
  }
  hn::StoreU(hn::Mul(total, hn::Set(quad, scale)), quad, out);
#endif
}

// Out of line, since only the end of a matrix needs it.
template <std::size_t Inputs>
HWY_NOINLINE void store_part(const Group<Inputs>& sums, const float* scales, std::size_t count,
                             float* out, std::size_t stride) {
  for (std::size_t input = 0; input < Inputs; ++input) {
    std::array<float, kGroup> totals;
    fold(sums, input, scales, totals.data());
    std::copy_n(totals.begin(), count, out + input * stride);
  }
}

// One group of rows from each of `firsts`. Past the matrix's end, its last row stands in.
template <std::size_t Inputs, class Stored, std::size_t Together>
HWY_INLINE void multiply_groups(const Matrix& matrix,
                                const std::array<std::size_t, Together>& firsts, const Tile& tile,
                                float* out, std::size_t stride) {
  constexpr bool kQuantized = std::is_same_v<Stored, Q8Block>;
  const auto* inputs = std::get<kQuantized ? 0 : 1>(std::pair(tile.codes, tile.floats));
  const float* scales = kQuantized ? tile.scales : nullptr;
  Group<Inputs> groups[Together];
  for (std::size_t member = 0; member < kGroup; ++member) {
    std::array<const Stored*, Together> rows;
    for (std::size_t run = 0; run < Together; ++run) {
      rows[run] = matrix.row<Stored>(std::min(firsts[run] + member, matrix.rows - 1));
    }
    sum_rows<Inputs>(rows, inputs, matrix.columns / kBlock, groups, member);
    if constexpr (!kQuantized) {
      for (std::size_t run = 0; run < Together && matrix.columns % kBlock != 0; ++run) {
        add_remainder<Inputs>(rows[run], inputs, matrix.columns, groups[run][member]);
      }
    }
  }
  for (std::size_t run = 0; run < Together; ++run) {
    if (const std::size_t first = firsts[run]; first + kGroup <= matrix.rows) {
      for (std::size_t input = 0; input < Inputs; ++input) {
        fold(groups[run], input, scales, out + input * stride + first);
      }
    } else if (first < matrix.rows) {
      store_part(groups[run], scales, matrix.rows - first, out + first, stride);
    }
  }
}

// The arguments are copies, which the compiler knows that no store can change.
template <std::size_t Inputs, class Stored>
HWY_NOINLINE void multiply_tile(const Matrix matrix, const Runs runs, const Tile tile, float* out,
                                std::size_t stride) {
  constexpr std::size_t kTogether = runs_together(Inputs);
  for (std::size_t run = 0; run < kRuns; run += kTogether) {
    std::array<std::size_t, kTogether> firsts;
    std::copy_n(&runs.starts[run], kTogether, firsts.begin());
    for (std::size_t done = 0; done < runs.length && firsts[0] < matrix.rows; done += kGroup) {
      multiply_groups<Inputs, Stored>(matrix, firsts, tile, out, stride);
      for (std::size_t& first : firsts) {
        first += kGroup;
      }
    }
  }
}

template <class Stored, std::size_t... Less>
constexpr auto tiles_of(std::index_sequence<Less...> /*sizes*/) {
  return std::array{multiply_tile<Less + 1, Stored>...};
}

inline void multiply(const Matrix& weights, const Runs& runs, const Tile& input, float* out,
                     std::size_t stride) {
  constexpr std::make_index_sequence<kTileRows> kSizes;
  static constexpr std::array kByEncoding = {tiles_of<float>(kSizes), tiles_of<Float16>(kSizes),
                                             tiles_of<BFloat16>(kSizes), tiles_of<Q8Block>(kSizes)};
  kByEncoding[static_cast<std::size_t>(weights.encoding)][input.rows - 1](weights, runs, input, out,
                                                                          stride);
}

}  // namespace nextok::runtime::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
