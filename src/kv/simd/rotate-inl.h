// The Hadamard transform. Its stages come in one order, so every target gives the same bits.

#if defined(NEXTOK_KV_SIMD_ROTATE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_KV_SIMD_ROTATE_INL_H
#undef NEXTOK_KV_SIMD_ROTATE_INL_H
#else
#define NEXTOK_KV_SIMD_ROTATE_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cmath>

#include "kv/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::kv::HWY_NAMESPACE {

constexpr std::size_t rotation_block(std::size_t size) {
  return std::size_t{1} << std::countr_zero(size);
}

// Lane i takes lane i ^ bits.
HWY_INLINE Vector exchange_lanes(Vector numbers, std::size_t bits) {
  const auto lanes = hn::Xor(hn::Iota(kIntTag, 0), hn::Set(kIntTag, static_cast<int>(bits)));
  return hn::TableLookupLanes(numbers, hn::IndicesFromVec(kTag, lanes));
}

// The vector at `first`, with number i replaced by number i ^ bits of the array.
HWY_INLINE Vector load_exchanged(const float* numbers, std::size_t first, std::size_t bits) {
  return exchange_lanes(hn::LoadU(kTag, numbers + (first ^ (bits / kLanes * kLanes))),
                        bits % kLanes);
}

// exchange_lanes() for one bit, with the shuffles that are quicker than a table.
template <std::size_t kBit, class AnyVector>
HWY_INLINE AnyVector exchange_lanes(AnyVector numbers) {
  if constexpr (kBit == 1) {
    return Shuffle2301(numbers);
  } else if constexpr (kBit == 2) {
    return Shuffle1032(numbers);
  } else if constexpr (kBit == 4) {
    return SwapAdjacentBlocks(numbers);
  } else {
    return exchange_lanes(numbers, kBit);
  }
}

// The stages whose pairs lie within a vector. A product with 1 or -1 is exact, fused or not.
template <int kStage = 0>
HWY_INLINE Vector butterfly_lanes(Vector numbers) {
  if constexpr ((1U << kStage) < kLanes) {
    const Vector upper = hn::BitCast(kTag, hn::ShiftLeft<31 - kStage>(hn::Iota(kIntTag, 0)));
    const Vector signs = hn::Or(hn::Set(kTag, 1.0F), hn::And(upper, hn::SignBit(kTag)));
    return butterfly_lanes<kStage + 1>(
        hn::MulAdd(numbers, signs, exchange_lanes<1U << kStage>(numbers)));
  } else {
    return numbers;
  }
}

// The stages whose pairs lie within kCount numbers, which stay in registers.
template <std::size_t kCount>
HWY_INLINE void butterfly_run(const float* from, Vector norm, Vector* mixed) {
  if constexpr (kCount == kLanes) {
    *mixed = butterfly_lanes(hn::Mul(hn::LoadU(kTag, from), norm));
  } else {
    constexpr std::size_t kHalf = kCount / 2 / kLanes;
    butterfly_run<kCount / 2>(from, norm, mixed);
    butterfly_run<kCount / 2>(from + kCount / 2, norm, mixed + kHalf);
    for (std::size_t i = 0; i < kHalf; ++i) {
      const Vector low = mixed[i];
      mixed[i] = hn::Add(low, mixed[kHalf + i]);
      mixed[kHalf + i] = hn::Sub(low, mixed[kHalf + i]);
    }
  }
}

template <std::size_t kCount>
HWY_INLINE void butterfly_runs(const float* from, std::size_t size, float norm, float* to) {
  for (std::size_t first = 0; first < size; first += kCount) {
    Vector run[kCount / kLanes];
    butterfly_run<kCount>(from + first, hn::Set(kTag, norm), run);
    for (std::size_t i = 0; i < std::size(run); ++i) {
      hn::StoreU(run[i], kTag, to + first + i * kLanes);
    }
  }
}

inline float rotation_norm(std::size_t block) {
  return 1.0F / std::sqrt(static_cast<float>(block));
}

inline void rotate_blocks(const float* from, std::size_t size, std::size_t block, float norm,
                          float* to) {
  constexpr std::size_t kLongRun = kLanes < 8 ? kRun : 2 * kRun;  // What eight registers hold.
  if (block < kLongRun) {
    butterfly_runs<kRun>(from, size, norm, to);
    return;
  }
  butterfly_runs<kLongRun>(from, size, norm, to);
  for (std::size_t gap = kLongRun; gap < block; gap *= 2) {
    for (std::size_t first = 0; first < size; first += 2 * gap) {
      for (std::size_t i = first; i < first + gap; i += kLanes) {
        const Vector low = hn::LoadU(kTag, to + i);
        const Vector high = hn::LoadU(kTag, to + i + gap);
        hn::StoreU(hn::Add(low, high), kTag, to + i);
        hn::StoreU(hn::Sub(low, high), kTag, to + i + gap);
      }
    }
  }
}

inline void rotate(const float* from, std::size_t size, float* to) {
  const std::size_t block = rotation_block(size);
  rotate_blocks(from, size, block, rotation_norm(block), to);
}

}  // namespace nextok::kv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
