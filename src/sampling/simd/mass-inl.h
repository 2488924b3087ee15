// Approximate sums of exponentials: a rough one for the fast path's bounds, and a closer one for
// logprobs. Their last bits may differ between CPUs, and no pick depends on those bits.

#if defined(NEXTOK_SAMPLING_SIMD_MASS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_SAMPLING_SIMD_MASS_INL_H
#undef NEXTOK_SAMPLING_SIMD_MASS_INL_H
#else
#define NEXTOK_SAMPLING_SIMD_MASS_INL_H
#endif

#include <hwy/highway.h>

#include "sampling/simd/kernels.h"
#include "sampling/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::sampling::HWY_NAMESPACE {

// Lower powers of 2 are raised to this one, which no sum can notice and which is not subnormal.
inline constexpr float kLowestPower = -100;

// Writes y straight into a float's exponent bits, which interpolates 2^y linearly between the
// integers.
HWY_INLINE Floats rough_power(const float* scores, Floats best, Floats scale) {
  const Floats bits = hn::MulAdd(hn::Sub(load(scores), best), scale, splat(127 * 0x1p23F));
  return hn::BitCast(kFloat, truncated(hn::Max(bits, splat((127 + kLowestPower) * 0x1p23F))));
}

inline float rough_mass(const float* scores, std::size_t count, float best, float scale) {
  const Floats bests = splat(best);
  const Floats scales = splat(scale * 0x1p23F);
  Floats sum0 = splat(0);
  Floats sum1 = sum0;
  for (const float* at = scores; at != scores + count; at += 4 * kLanes) {
    sum0 = hn::Add(
        sum0, hn::Add(rough_power(at, bests, scales), rough_power(at + kLanes, bests, scales)));
    sum1 = hn::Add(sum1, hn::Add(rough_power(at + 2 * kLanes, bests, scales),
                                 rough_power(at + 3 * kLanes, bests, scales)));
  }
  return lane_sum(hn::Add(sum0, sum1));
}

// 2^y, good to 2e-7.
HWY_INLINE void fast_powers(const Group& y, Group& power) {
  constexpr std::array<float, 6> kPolynomial = {0x1.5bba14p-10F, 0x1.3cea88p-7F, 0x1.c6b752p-5F,
                                                0x1.ebf9bcp-3F,  0x1.62e42ap-1F, 1};
  Group rounded;
  Group fraction;
  for (std::size_t way = 0; way < kWays; ++way) {
    rounded[way] = hn::Add(y[way], splat(kRounder));
    fraction[way] = hn::Sub(y[way], hn::Sub(rounded[way], splat(kRounder)));
    power[way] = splat(kPolynomial[0]);
  }
  for (std::size_t term = 1; term < kPolynomial.size(); ++term) {
    for (std::size_t way = 0; way < kWays; ++way) {
      power[way] = hn::MulAdd(power[way], fraction[way], splat(kPolynomial[term]));
    }
  }
  for (std::size_t way = 0; way < kWays; ++way) {
    const Ints scale = hn::ShiftLeft<23>(hn::BitCast(kInt, rounded[way]));
    power[way] = hn::BitCast(kFloat, hn::Add(hn::BitCast(kInt, power[way]), scale));
  }
}

HWY_INLINE Floats sum_of(const Group& group) {
  return hn::Add(hn::Add(group[0], group[1]), hn::Add(group[2], group[3]));
}

inline Moments moments(const float* scores, std::size_t count, float best, float scale) {
  // A lane moves to a double after 64 additions, so that large terms swallow few small ones.
  constexpr std::size_t kSpan = 64 * kGroup;
  Moments total;
  for (std::size_t first = 0; first < count; first += kSpan) {
    Floats mass = splat(0);
    Floats weighted = mass;
    const std::size_t end = std::min(count, first + kSpan);
    for (std::size_t i = first; i < end; i += kGroup) {
      Group y;
      for (std::size_t way = 0; way < kWays; ++way) {
        const Floats gap = hn::Sub(load(scores + i + way * kLanes), splat(best));
        y[way] = hn::Max(hn::Mul(gap, splat(scale)), splat(kLowestPower));
      }
      Group power;
      fast_powers(y, power);
      Floats products = hn::Mul(power[0], y[0]);
      for (std::size_t way = 1; way < kWays; ++way) {
        products = hn::MulAdd(power[way], y[way], products);
      }
      mass = hn::Add(mass, sum_of(power));
      weighted = hn::Add(weighted, products);
    }
    total.mass += double{lane_sum(mass)};
    total.weighted += double{lane_sum(weighted)};
  }
  return total;
}

}  // namespace nextok::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
