// Approximate sums of exponentials: a rough one and a close one for bounds on a tail, and two for
// logprobs. Their last bits may differ between CPUs, and no pick depends on those bits.

#if defined(NEXTOK_SAMPLING_SIMD_MASS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_SAMPLING_SIMD_MASS_INL_H
#undef NEXTOK_SAMPLING_SIMD_MASS_INL_H
#else
#define NEXTOK_SAMPLING_SIMD_MASS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>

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

// Minimax fits of 2^x for |x| <= 0.5, highest power first. They are good to 7.5e-5, 2.7e-6 and
// 2e-7.
inline constexpr std::array<float, 4> kCubic = {0x1.c3f76cp-5F, 0x1.f0de2p-3F, 0x1.62f31ap-1F,
                                                0x1.fff692p-1F};
inline constexpr std::array<float, 5> kQuartic = {0x1.3997dap-7F, 0x1.ca1444p-5F, 0x1.ec06dap-3F,
                                                  0x1.62e0dcp-1F, 0x1.ffffe8p-1F};
inline constexpr std::array<float, 6> kQuintic = {0x1.5bba14p-10F, 0x1.3cea88p-7F, 0x1.c6b752p-5F,
                                                  0x1.ebf9bcp-3F,  0x1.62e42ap-1F, 1};

// 2^(x * scale + shift), for a whole shift and a result that is a normal float.
template <std::size_t kTerms>
HWY_INLINE Floats power_of(Floats x, float scale, float shift,
                           const std::array<float, kTerms>& polynomial) {
  const Floats rounder = splat(kRounder + 127 + shift);
  const Floats rounded = hn::MulAdd(x, splat(scale), rounder);
  const Floats fraction = hn::MulSub(x, splat(scale), hn::Sub(rounded, rounder));
  Floats factor = splat(polynomial[0]);
  for (std::size_t term = 1; term < kTerms; ++term) {
    factor = hn::MulAdd(factor, fraction, splat(polynomial[term]));
  }
  return hn::Mul(hn::BitCast(kFloat, hn::ShiftLeft<23>(hn::BitCast(kInt, rounded))), factor);
}

struct Term {
  Floats x;
  Floats power;
};

struct LaneSums {
  Floats mass;
  Floats weighted;
};

HWY_INLINE void add_to(LaneSums& total, const LaneSums& sums) {
  total.mass = hn::Add(total.mass, sums.mass);
  total.weighted = hn::Add(total.weighted, sums.weighted);
}

// The sums of the power and of x times it, where term_of(scores) gives both. A long run of float
// additions drifts, so a part is summed by itself first, and then a block.
template <class TermOf>
HWY_INLINE Moments sum_terms(const float* scores, BlockSet blocks, const TermOf& term_of) {
  constexpr std::size_t kPart = std::min(kBlock, 16 * kLanes);
  const auto sum_part = [&](const float* part) HWY_ATTR {
    LaneSums sums = {splat(0), splat(0)};
    for (std::size_t i = 0; i < kPart; i += 2 * kLanes) {
      const Term a = term_of(load(part + i));
      const Term b = term_of(load(part + i + kLanes));
      sums.mass = hn::Add(sums.mass, hn::Add(a.power, b.power));
      sums.weighted = hn::MulAdd(a.power, a.x, hn::MulAdd(b.power, b.x, sums.weighted));
    }
    return sums;
  };
  LaneSums total = {splat(0), splat(0)};
  for (; blocks != 0; blocks &= blocks - 1) {
    const float* block = scores + kBlock * static_cast<std::size_t>(std::countr_zero(blocks));
    LaneSums in_block = sum_part(block);
    for (std::size_t first = kPart; first < kBlock; first += kPart) {
      add_to(in_block, sum_part(block + first));
    }
    add_to(total, in_block);
  }
  return {.mass = lane_sum(total.mass), .weighted = lane_sum(total.weighted)};
}

inline Moments moments(const float* scores, BlockSet blocks, float best, float scale) {
  return sum_terms(scores, blocks, [&](Floats score) HWY_ATTR {
    const Floats y =
        hn::Max(hn::Mul(hn::Sub(score, splat(best)), splat(scale)), splat(kLowestPower));
    return Term{y, power_of(y, 1, 0, kQuintic)};
  });
}

// Its arithmetic is most of a logprob's cost. The shift saves a subtraction, and the cubic two
// multiply-adds, which leaves 11 operations a vector.
inline Moments tail_moments(const float* scores, BlockSet blocks, float scale, float shift) {
  const Floats lowest = splat((kLowestPower - shift) / scale);
  const Moments sums = sum_terms(scores, blocks, [&](Floats score) HWY_ATTR {
    const Floats x = hn::Max(score, lowest);
    return Term{x, power_of(x, scale, shift, kCubic)};
  });
  return {.mass = sums.mass, .weighted = sums.weighted * scale + sums.mass * shift};
}

inline Split split(const float* scores, std::size_t count, float floor, float best, float scale,
                   float* high) {
  std::size_t high_count = 0;
  HWY_UNROLL(4)
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Floats score = load(scores + i);
    high_count += hn::CompressStore(score, hn::Ge(score, splat(floor)), kFloat, high + high_count);
  }
  const Floats lowest = splat(kLowestPower / scale);
  const Moments low = sum_terms(scores, first_blocks(count / kBlock), [&](Floats score) HWY_ATTR {
    const Floats gap = hn::Max(hn::Sub(score, splat(best)), lowest);
    const Floats power = power_of(gap, scale, 0, kQuartic);
    return Term{gap, hn::IfThenElseZero(hn::Lt(score, splat(floor)), power)};
  });
  return {.high_count = high_count, .low_mass = low.mass};
}

}  // namespace nextok::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
