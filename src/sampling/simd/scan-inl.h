// The one pass over a row, and the widening of 16-bit logits.

#if defined(NEXTOK_SAMPLING_SIMD_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_SAMPLING_SIMD_SCAN_INL_H
#undef NEXTOK_SAMPLING_SIMD_SCAN_INL_H
#else
#define NEXTOK_SAMPLING_SIMD_SCAN_INL_H
#endif

#include <hwy/highway.h>

#include "sampling/simd/kernels.h"
#include "sampling/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::sampling::HWY_NAMESPACE {

inline constexpr std::int16_t kFloat16Infinity = 0x7C00;
inline constexpr std::int16_t kBFloat16Infinity = 0x7F80;

// The lane-wise maximum of one block. Max may drop a NaN, but a sum keeps it, and the additions run
// on ports that Max leaves idle.
HWY_INLINE Floats scan_block(const float* block, Floats& sum0, Floats& sum1) {
  Floats max0 = splat(kNoCandidate);
  Floats max1 = max0;
  HWY_UNROLL(8)
  for (std::size_t i = 0; i < kBlock; i += 4 * kLanes) {
    const Floats a = load_once(block + i);
    const Floats b = load_once(block + i + kLanes);
    const Floats c = load_once(block + i + 2 * kLanes);
    const Floats d = load_once(block + i + 3 * kLanes);
    max0 = i == 0 ? hn::Max(a, b) : hn::Max(max0, hn::Max(a, b));
    max1 = i == 0 ? hn::Max(c, d) : hn::Max(max1, hn::Max(c, d));
    sum0 = hn::Add(sum0, hn::Add(a, b));
    sum1 = hn::Add(sum1, hn::Add(c, d));
  }
  return hn::Max(max0, max1);
}

#if HWY_TARGET != HWY_SCALAR
HWY_INLINE Floats max_of_interleaved(Floats a, Floats b) {
  return hn::Max(hn::InterleaveLower(kFloat, a, b), hn::InterleaveUpper(kFloat, a, b));
}

// Stores the lane-wise maximum of a vector's 128-bit parts.
template <class Tag>
HWY_INLINE void store_folded(Tag tag, hn::Vec<Tag> vector, float* four) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(vector, tag, four);
  } else {
    const hn::Half<Tag> half;
    store_folded(half, hn::Max(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)), four);
  }
}
#endif

inline bool scan_floats(const float* row, std::size_t blocks, float* maxima) {
  Floats sum0 = splat(0);
  Floats sum1 = sum0;
  std::size_t block = 0;
#if HWY_TARGET != HWY_SCALAR
  // Reducing four blocks together takes half the shuffles, which is 7% of the pass on AVX2.
  for (; block + 4 <= blocks; block += 4, row += 4 * kBlock) {
    const Floats a = scan_block(row, sum0, sum1);
    const Floats b = scan_block(row + kBlock, sum0, sum1);
    const Floats c = scan_block(row + 2 * kBlock, sum0, sum1);
    const Floats d = scan_block(row + 3 * kBlock, sum0, sum1);
    store_folded(kFloat, max_of_interleaved(max_of_interleaved(a, c), max_of_interleaved(b, d)),
                 maxima + block);
  }
#endif
  for (; block < blocks; ++block, row += kBlock) {
    maxima[block] = max_lane(scan_block(row, sum0, sum1));
  }
  return std::isnan(lane_sum(hn::Add(sum0, sum1)));
}

// Compares the bits as integers, at twice as many logits a vector as widening would allow.
template <class Half>
bool scan_halves(const std::int16_t* row, std::size_t blocks, float* maxima,
                 std::int16_t infinity) {
  const hn::CappedTag<std::int16_t, 2 * kMaxLanes> tag;
  const auto magnitude = hn::Set(tag, 0x7FFF);
  auto largest_magnitude = hn::Zero(tag);
  for (std::size_t block = 0; block < blocks; ++block, row += kBlock) {
    auto best = hn::Set(tag, INT16_MIN);
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < kBlock; i += hn::MaxLanes(tag)) {
      const auto bits = hn::LoadU(tag, row + i);
      best = hn::Max(best, hn::Xor(bits, hn::And(hn::ShiftRight<15>(bits), magnitude)));
      largest_magnitude = hn::Max(largest_magnitude, hn::And(bits, magnitude));
    }
    const std::int16_t ordinal = hn::GetLane(hn::MaxOfLanes(tag, best));
    const auto bits = static_cast<std::uint16_t>(ordinal);
    maxima[block] = widen(Half{static_cast<std::uint16_t>(ordinal < 0 ? bits ^ 0x7FFFU : bits)});
  }
  return hn::GetLane(hn::MaxOfLanes(tag, largest_magnitude)) > infinity;
}

inline bool scan(const void* row, LogitType type, std::size_t blocks, float* maxima) {
  const auto* halves = static_cast<const std::int16_t*>(row);
  switch (type) {
    case LogitType::f16:
      return scan_halves<Float16>(halves, blocks, maxima, kFloat16Infinity);
    case LogitType::bf16:
      return scan_halves<BFloat16>(halves, blocks, maxima, kBFloat16Infinity);
    case LogitType::f32:
      break;
  }
  return scan_floats(static_cast<const float*>(row), blocks, maxima);
}

// Highway's own promotion loses infinities on targets with no instruction for it.
HWY_INLINE Floats widen_float16(Ints bits) {
  const Ints magnitude = hn::And(bits, hn::Set(kInt, 0x7FFF));
  const Floats finite = hn::Mul(hn::BitCast(kFloat, hn::ShiftLeft<13>(magnitude)), splat(0x1p112F));
  const auto special = hn::Gt(magnitude, hn::Set(kInt, kFloat16Infinity - 1));
  const Ints sign = hn::ShiftLeft<16>(hn::Xor(bits, magnitude));
  const Ints exponent = hn::IfThenElseZero(special, hn::Set(kInt, 0x7F800000));
  return hn::Or(finite, hn::BitCast(kFloat, hn::Or(sign, exponent)));
}

inline void widen_row(const void* row, LogitType type, std::size_t count, float* scores) {
  if (type == LogitType::f32) {
    std::copy_n(static_cast<const float*>(row), count, scores);
    return;
  }
  const hn::Rebind<std::uint16_t, FloatTag> narrow;
  const auto* halves = static_cast<const std::uint16_t*>(row);
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Ints bits = hn::PromoteTo(kInt, hn::LoadU(narrow, halves + i));
    const Floats wide =
        type == LogitType::f16 ? widen_float16(bits) : hn::BitCast(kFloat, hn::ShiftLeft<16>(bits));
    hn::StoreU(wide, kFloat, scores + i);
  }
  for (const Logits logits(row, count, type); i < count; ++i) {
    scores[i] = logits[i];
  }
}

}  // namespace nextok::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
