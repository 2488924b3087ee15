#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "kv/storage/layout.h"

namespace nextok::kv {

// Attention takes the keys in spans that begin at multiples of kSpanTokens. It fixes the order of
// accumulation, so changing it changes results.
inline constexpr std::size_t kSpanPages = 4;
inline constexpr std::size_t kSpanTokens = kSpanPages * kPageTokens;

inline constexpr std::size_t kMaxBlockQueries = 24;
inline constexpr std::size_t kMaxTileColumns = 32;

// One query's partial result for one span: the weighted sum of values, padded to whole tiles, then
// the highest score, and the sum of the weights, each of which is 2^(score - highest).
constexpr std::size_t max_score_at(std::size_t head_size) {
  return round_up(head_size, kMaxTileColumns);
}
constexpr std::size_t weight_sum_at(std::size_t head_size) { return max_score_at(head_size) + 1; }
constexpr std::size_t partial_stride(std::size_t head_size) { return max_score_at(head_size) + 16; }

struct SpanWork {
  const Layout* layout;
  // One head's key block in each page of the span, and in the page after it, for prefetching. The
  // pages before the first query's window are not read.
  std::array<const std::byte*, kSpanPages + 1> keys;
  std::size_t count;
  const float* queries;  // [count][head_size], scaled.
  // Each query sees the span's keys from `hidden` up to `seen`: at least one. Neither number is
  // lower than that of the query before.
  std::array<std::size_t, kMaxBlockQueries> hidden;
  std::array<std::size_t, kMaxBlockQueries> seen;
  float* partials;  // [count][partial_stride]
};

// The kernels of one SIMD target. Every target gives the same bits.
struct Kernels {
  std::string_view name;
  // The index of the first number that is NaN or has a magnitude over `limit`; or else `count`.
  std::size_t (*find_out_of_range)(const float* numbers, std::size_t count, float limit);
  // To f16, for numbers that fit.
  void (*narrow)(const float* from, std::size_t count, std::byte* to);
  // The orthonormal Hadamard transform, which is its own inverse, on blocks of the largest power of
  // two that divides the size. The size is a multiple of 32, and `to` may be `from`.
  void (*rotate)(const float* from, std::size_t size, float* to);
  // The records of an affine type, as encode() describes them.
  void (*quantise)(const Layout& layout, std::size_t heads, const float* channels,
                   const float* unrotated_keys, std::byte* records);
  std::array<void (*)(const SpanWork& work), 5> attend;  // By Type.
};

const std::vector<Kernels>& supported_kernels();
// Those that NEXTOK_SIMD names, or else the best.
const Kernels& active_kernels();

}  // namespace nextok::kv
