// The functions of exact_math.h on vectors of up to 16 floats, with the same bits in each lane.

#if defined(NEXTOK_BASE_EXACT_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_BASE_EXACT_MATH_INL_H
#undef NEXTOK_BASE_EXACT_MATH_INL_H
#else
#define NEXTOK_BASE_EXACT_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <tuple>

#include "base/exact_math.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::base::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, std::tuple_size_v<PartialSums>>;
using Floats = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr std::size_t kLanes = hn::MaxLanes(kTag);

#if HWY_TARGET == HWY_SSE4
HWY_INLINE hn::Vec<hn::Half<Tag>> fma_lower_half(Floats a, Floats b, Floats c) {
  const hn::Half<Tag> half;
  const hn::Repartition<double, Tag> doubles;
  const hn::RebindToUnsigned<decltype(doubles)> words;
  const auto product = hn::Mul(hn::PromoteTo(doubles, hn::LowerHalf(half, a)),
                               hn::PromoteTo(doubles, hn::LowerHalf(half, b)));
  const auto term = hn::PromoteTo(doubles, hn::LowerHalf(half, c));
  const auto sum = hn::Add(product, term);
  const auto kept = hn::Sub(sum, product);
  const auto error = hn::Add(hn::Sub(product, hn::Sub(sum, kept)), hn::Sub(term, kept));
  const auto erred = hn::VecFromMask(doubles, hn::Gt(hn::Abs(error), hn::Zero(doubles)));
  const auto inexact = hn::ShiftRight<63>(hn::BitCast(words, erred));
  const auto overshot =
      hn::And(hn::ShiftRight<63>(hn::BitCast(words, hn::Xor(sum, error))), inexact);
  const auto odd = hn::Or(hn::Sub(hn::BitCast(words, sum), overshot), inexact);
  return hn::DemoteTo(half, hn::BitCast(doubles, odd));
}
#endif

// Highway's MulAdd rounds twice on targets without the instruction.
template <class Vector>
HWY_INLINE Vector fma(Vector a, Vector b, Vector c) {
#if HWY_TARGET == HWY_SSE4
  return hn::Combine(kTag,
                     fma_lower_half(hn::Shuffle1032(a), hn::Shuffle1032(b), hn::Shuffle1032(c)),
                     fma_lower_half(a, b, c));
#elif HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  float lanes[3][kLanes];
  hn::StoreU(a, kTag, lanes[0]);
  hn::StoreU(b, kTag, lanes[1]);
  hn::StoreU(c, kTag, lanes[2]);
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    lanes[2][lane] = base::fma(lanes[0][lane], lanes[1][lane], lanes[2][lane]);
  }
  return hn::LoadU(kTag, lanes[2]);
#else
#ifdef HWY_DISABLE_BMI2_FMA
#error "The AVX2 kernels need fused multiply-add to give the same bits as the others."
#endif
  return hn::MulAdd(a, b, c);
#endif
}

template <class AnyTag>
HWY_INLINE float total_of_lanes(AnyTag /*tag*/, hn::Vec<AnyTag> sums) {
  if constexpr (hn::MaxLanes(AnyTag()) == 1) {
    return hn::GetLane(sums);
  } else {
    const hn::Half<AnyTag> half;
    return total_of_lanes(half, hn::Add(LowerHalf(half, sums), UpperHalf(half, sums)));
  }
}

// It overwrites the sums.
template <class Vector, std::size_t kCount>
HWY_INLINE float total(Vector (&sums)[kCount]) {
  for (std::size_t half = kCount / 2; half != 0; half /= 2) {
    for (std::size_t index = 0; index < half; ++index) {
      sums[index] = hn::Add(sums[index], sums[index + half]);
    }
  }
  return total_of_lanes(hn::DFromV<Vector>(), sums[0]);
}

// The count is a multiple of 16.
HWY_INLINE float sum(const float* terms, std::size_t count) {
  constexpr std::size_t kSumVectors = std::tuple_size_v<PartialSums> / kLanes;
  Floats sums[kSumVectors];
  for (Floats& partial : sums) {
    partial = hn::Zero(kTag);
  }
  for (std::size_t first = 0; first < count; first += kSumVectors * kLanes) {
    for (std::size_t index = 0; index < kSumVectors; ++index) {
      sums[index] = hn::Add(sums[index], hn::LoadU(kTag, terms + first + index * kLanes));
    }
  }
  return total(sums);
}

HWY_INLINE Floats exp2(Floats x) {
  const Floats shifted = hn::Add(x, hn::Set(kTag, kRounder + 127));
  const Floats fraction = hn::Sub(x, hn::Sub(shifted, hn::Set(kTag, kRounder + 127)));
  Floats series = hn::Set(kTag, kExp2Series[0]);
#pragma GCC unroll 8
  for (std::size_t term = 1; term < kExp2Series.size(); ++term) {
    series = fma(series, fraction, hn::Set(kTag, kExp2Series[term]));
  }
  const hn::RebindToUnsigned<Tag> words;
  const Floats power = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(words, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(kTag, kLeastExponent)), hn::Mul(series, power));
}

}  // namespace nextok::base::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
