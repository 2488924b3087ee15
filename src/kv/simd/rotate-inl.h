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

// The stages whose pairs lie within a vector.
template <int kStage = 0>
HWY_INLINE Vector mix_lanes(Vector numbers) {
  if constexpr ((1U << kStage) < kLanes) {
    const Vector upper = hn::BitCast(kTag, hn::ShiftLeft<31 - kStage>(hn::Iota(kIntTag, 0)));
    const Vector own = hn::Xor(numbers, hn::And(upper, hn::SignBit(kTag)));
    return mix_lanes<kStage + 1>(hn::Add(exchange_lanes(numbers, 1U << kStage), own));
  } else {
    return numbers;
  }
}

// The stages whose pairs lie within kCount numbers, which stay in registers.
template <std::size_t kCount>
HWY_INLINE void mix_run(const float* from, Vector norm, Vector* mixed) {
  if constexpr (kCount == kLanes) {
    *mixed = mix_lanes(hn::Mul(hn::LoadU(kTag, from), norm));
  } else {
    constexpr std::size_t kHalf = kCount / 2 / kLanes;
    mix_run<kCount / 2>(from, norm, mixed);
    mix_run<kCount / 2>(from + kCount / 2, norm, mixed + kHalf);
    for (std::size_t i = 0; i < kHalf; ++i) {
      const Vector low = mixed[i];
      mixed[i] = hn::Add(low, mixed[kHalf + i]);
      mixed[kHalf + i] = hn::Sub(low, mixed[kHalf + i]);
    }
  }
}

inline void rotate(const float* from, std::size_t size, float* to) {
  const std::size_t block = rotation_block(size);
  const Vector norm = hn::Set(kTag, 1.0F / std::sqrt(static_cast<float>(block)));
  for (std::size_t first = 0; first < size; first += kRun) {
    Vector run[kRun / kLanes];
    mix_run<kRun>(from + first, norm, run);
    for (std::size_t i = 0; i < std::size(run); ++i) {
      hn::StoreU(run[i], kTag, to + first + i * kLanes);
    }
  }
  for (std::size_t gap = kRun; gap < block; gap *= 2) {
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

}  // namespace nextok::kv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
