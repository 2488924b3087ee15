#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "nextok/sampling/logits.h"
#include "sampling/penalties/dry.h"
#include "sampling/row/rank.h"
#include "sampling/simd/kernels.h"

namespace nextok::sampling {

inline constexpr std::size_t kMaxBlocks = blocks_in(kMaxVocabulary);
inline constexpr auto kBins = static_cast<std::size_t>(kLowestExponent * kBinsPerExponent) + 1;

// A thread's scratch memory. It has room for the worst case, so no row makes a warm pick allocate,
// but is left uninitialised, so the pages that no pick reaches cost nothing.
struct Workspace {
  // The calling thread's workspace, with room for a row of this size. See score_row.cpp.
  static Workspace& for_row(std::size_t size);

  alignas(64) std::array<float, kMaxBlocks> bounds;  // No score in a block is above its bound.
  alignas(64) std::array<float, kMaxBlocks> unread_bounds;  // For TailBounds.
  alignas(64) std::array<float, kChunk> scores;
  alignas(64) std::array<float, 2 * kChunk + kBlock> high_scores;  // For Kernels::split.
  alignas(64) std::array<std::uint64_t, kBins> bin_sums;           // For MassHistogram.
  std::array<std::uint32_t, kMaxRepeatLength> repeat_lengths;      // For DRY.
  std::bitset<kMaxBlocks> dry_blocks;  // The blocks whose part of dry_bias is filled.

  // NOLINTBEGIN(modernize-avoid-c-arrays): a vector would write to every page.
  std::unique_ptr<Rank[]> ranks;
  std::unique_ptr<Rank[]> spare_ranks;
  std::unique_ptr<std::uint64_t[]> sums;
  std::unique_ptr<float[]> dry_bias;  // By id.
  // NOLINTEND(modernize-avoid-c-arrays)
  std::size_t capacity = 0;
};

}  // namespace nextok::sampling
