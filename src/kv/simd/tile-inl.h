// The register tile that multiplies queries by keys, and weights by values, as they are stored.

#if defined(NEXTOK_KV_SIMD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_KV_SIMD_TILE_INL_H
#undef NEXTOK_KV_SIMD_TILE_INL_H
#else
#define NEXTOK_KV_SIMD_TILE_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>

#include "base/exact_math-inl.h"
#include "kv/simd/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::kv::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace exact = base::HWY_NAMESPACE;

using base::kRounder;
using exact::kLanes;
using exact::kTag;
using exact::Tag;
using Vector = hn::Vec<Tag>;
inline constexpr hn::RebindToSigned<Tag> kIntTag;
static_assert(kLanes <= kRunBytes);

// Twelve sums keep two multiply-add units busy, and leave AVX2 the registers for their operands.
inline constexpr std::size_t kTileVectors = std::min<std::size_t>(4, kMaxTileColumns / kLanes);
inline constexpr std::size_t kTileColumns = kTileVectors * kLanes;
inline constexpr std::size_t kTileRows = 12 / kTileVectors;

// Which 4-bit codes a line of a tile holds. `both` is a whole run.
enum class Nibbles { low, high, both };

template <Type kType>
HWY_INLINE Vector load_units(const std::byte* from, bool high_nibbles = false) {
  if constexpr (kType == Type::f32) {
    return hn::LoadU(kTag, reinterpret_cast<const float*>(from));
  } else if constexpr (kType == Type::f16) {
    const hn::Rebind<hwy::float16_t, Tag> half;
    return hn::PromoteTo(kTag, hn::LoadU(half, reinterpret_cast<const hwy::float16_t*>(from)));
  } else if constexpr (kType == Type::bf16) {
    const hn::Rebind<std::uint16_t, Tag> half;
    const auto bits = hn::LoadU(half, reinterpret_cast<const std::uint16_t*>(from));
    return hn::BitCast(kTag, hn::ShiftLeft<16>(hn::PromoteTo(kIntTag, bits)));
  } else {
    const hn::Rebind<std::uint8_t, Tag> bytes;
    auto codes =
        hn::PromoteTo(kIntTag, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(from)));
    if constexpr (kType == Type::affine4) {
      codes = high_nibbles ? hn::ShiftRight<4>(codes) : hn::And(codes, hn::Set(kIntTag, 15));
    }
    return hn::ConvertTo(kTag, codes);
  }
}

// A stored block, and how far the one that will be needed next has been prefetched. That goes in
// address order, a byte for each byte used, which memory serves faster than the tiles' own order.
struct PrefetchedBlock {
  const std::byte* block;
  const std::byte* next;
  std::size_t left;  // Bytes from `next` to the end of its block.
};

// kRows x kTileColumns sums. Each takes its terms one by one and in order, so that it does not
// depend on the tile's height or on the other rows.
template <std::size_t kRows>
struct Tile {
  Vector sums[kRows * kTileVectors];

  // GCC would compile a defaulted one for the base target, where NEON's vectors cannot be made.
  HWY_INLINE Tile() {}  // NOLINT(modernize-use-equals-default)

  HWY_INLINE void clear() {
#pragma GCC unroll 12
    for (std::size_t i = 0; i < kRows * kTileVectors; ++i) {
      sums[i] = hn::Zero(kTag);
    }
  }

  HWY_INLINE void load(const float* from, std::size_t stride) {
#pragma GCC unroll 12
    for (std::size_t i = 0; i < kRows * kTileVectors; ++i) {
      sums[i] = hn::LoadU(kTag, from + i / kTileVectors * stride + i % kTileVectors * kLanes);
    }
  }

  HWY_INLINE void store(float* to, std::size_t stride) const {
#pragma GCC unroll 12
    for (std::size_t i = 0; i < kRows * kTileVectors; ++i) {
      hn::StoreU(sums[i], kTag, to + i / kTileVectors * stride + i % kTileVectors * kLanes);
    }
  }

  // Adds factors[row][k] times stored line k, for k below `lines`. Line k begins
  // first_byte + k * line_bytes into the block.
  template <Type kType, Nibbles kNibbles = Nibbles::low>
  HWY_INLINE void add(const float* factors, std::size_t factor_stride, PrefetchedBlock& stream,
                      std::size_t first_byte, std::size_t line_bytes, std::size_t lines) {
    constexpr std::size_t kUsed =
        kTileColumns * unit_bytes(kType) / (kType == Type::affine4 ? 2 : 1);
    const std::byte* ahead = stream.next;
    // A tile that hangs over the end of a line uses more than the block has.
    const std::size_t pace = lines * kUsed <= stream.left ? kUsed : 0;
    stream.next += lines * pace;
    stream.left -= lines * pace;
    for (std::size_t k = 0, byte = first_byte; k < lines; ++k, byte += line_bytes) {
      hwy::Prefetch(ahead + k * pace);
      if constexpr (kUsed > 64) {
        hwy::Prefetch(ahead + k * pace + 64);
      }
      Vector factor[kRows];
#pragma GCC unroll 6
      for (std::size_t row = 0; row < kRows; ++row) {
        factor[row] = hn::Set(kTag, factors[row * factor_stride + k]);
      }
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kTileVectors; ++v) {
        const std::size_t column = v * kLanes;
        const bool second_half = kNibbles == Nibbles::both && column >= kRunBytes;
        const std::size_t unit = second_half ? column - kRunBytes : column;
        const Vector stored = load_units<kType>(stream.block + byte + unit * unit_bytes(kType),
                                                second_half || kNibbles == Nibbles::high);
#pragma GCC unroll 6
        for (std::size_t row = 0; row < kRows; ++row) {
          Vector& sum = sums[row * kTileVectors + v];
          sum = exact::fma(factor[row], stored, sum);
        }
      }
    }
  }
};

}  // namespace nextok::kv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
