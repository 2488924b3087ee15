// The sums of statistics.h, bit for bit.

#if defined(NEXTOK_SAMPLING_SIMD_TOTALS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_SAMPLING_SIMD_TOTALS_INL_H
#undef NEXTOK_SAMPLING_SIMD_TOTALS_INL_H
#else
#define NEXTOK_SAMPLING_SIMD_TOTALS_INL_H
#endif

#include <hwy/highway.h>

#include "sampling/simd/kernels.h"
#include "sampling/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::sampling::HWY_NAMESPACE {

inline void add_gaps(const float* scores, std::size_t count, float best, GapSums& sums) {
  const hn::CappedTag<double, kGapSums / 2> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  constexpr std::size_t kWide = hn::MaxLanes(wide);
  const auto bests = hn::Set(wide, double{best});
  const auto none = hn::Set(wide, double{kNoCandidate});
  GapSums local = sums;  // A copy can stay in registers.
  for (const float* at = scores; at != scores + count; at += kGapSums) {
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < kGapSums; i += kWide) {
      const auto score = hn::PromoteTo(wide, hn::LoadU(narrow, at + i));
      const auto gap = hn::IfThenZeroElse(hn::Eq(score, none), hn::Sub(score, bests));
      hn::StoreU(hn::Add(hn::LoadU(wide, &local.gaps[i]), gap), wide, &local.gaps[i]);
      hn::StoreU(hn::Add(hn::LoadU(wide, &local.squares[i]), hn::Mul(gap, gap)), wide,
                 &local.squares[i]);
    }
  }
  sums = local;
}

// Adds the whole parts of numbers up to 2^44 in two halves, so that a block's sums fit in 32-bit
// lanes.
HWY_INLINE void add_whole(Floats value, Ints& highs, Ints& lows) {
  const Ints high = truncated(hn::Mul(value, splat(0x1p-22F)));
  const Floats low = hn::Sub(value, hn::Mul(hn::ConvertTo(kFloat, high), splat(0x1p22F)));
  highs = hn::Add(highs, high);
  lows = hn::Add(lows, truncated(low));
}

HWY_INLINE std::uint64_t joined(Ints highs, Ints lows) {
  return (static_cast<std::uint64_t>(hn::GetLane(hn::SumOfLanes(kInt, highs))) << 22U) +
         static_cast<std::uint64_t>(hn::GetLane(hn::SumOfLanes(kInt, lows)));
}

// weight_of(), left in floats.
HWY_INLINE void float_weights(const Group& x, Group& weights) {
  Group r;
  Group scale;
  for (std::size_t way = 0; way < kWays; ++way) {
    const Floats rounded = hn::Add(hn::Mul(x[way], splat(kLog2E)), splat(kRounder));
    const Floats n = hn::Sub(rounded, splat(kRounder));
    r[way] = hn::Sub(hn::Sub(x[way], hn::Mul(n, splat(kLn2High))), hn::Mul(n, splat(kLn2Low)));
    const Ints exponent = hn::Add(hn::BitCast(kInt, rounded), hn::Set(kInt, 127 + kWeightBits));
    scale[way] = hn::BitCast(kFloat, hn::ShiftLeft<23>(exponent));
    weights[way] = splat(kExpPolynomial[0]);
  }
  for (std::size_t term = 1; term < kExpPolynomial.size(); ++term) {
    for (std::size_t way = 0; way < kWays; ++way) {
      weights[way] = hn::Add(hn::Mul(weights[way], r[way]), splat(kExpPolynomial[term]));
    }
  }
  for (std::size_t way = 0; way < kWays; ++way) {
    weights[way] = hn::Floor(hn::Mul(weights[way], scale[way]));
  }
}

inline void add_to_totals(const float* scores, std::size_t count, float best, float temperature,
                          Totals& totals) {
  for (const float* block = scores; block != scores + count; block += kBlock) {
    Ints mass_highs = hn::Zero(kInt);
    Ints mass_lows = mass_highs;
    Ints moment_highs = mass_highs;
    Ints moment_lows = mass_highs;
    for (std::size_t i = 0; i < kBlock; i += kGroup) {
      Group x;
      for (std::size_t way = 0; way < kWays; ++way) {
        const Floats gap = hn::Sub(load(block + i + way * kLanes), splat(best));
        x[way] = hn::Max(hn::Div(gap, splat(temperature)), splat(kLowestExponent));
      }
      Group weights;
      float_weights(x, weights);
      for (std::size_t way = 0; way < kWays; ++way) {
        add_whole(weights[way], mass_highs, mass_lows);
        add_whole(hn::Mul(weights[way], hn::Neg(x[way])), moment_highs, moment_lows);
      }
    }
    totals.mass += joined(mass_highs, mass_lows);
    totals.moment += joined(moment_highs, moment_lows);
  }
}

}  // namespace nextok::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
