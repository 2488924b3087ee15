// Masks, bias and penalties, on one block of scores.

#if defined(NEXTOK_SAMPLING_SIMD_ADJUST_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_SAMPLING_SIMD_ADJUST_INL_H
#undef NEXTOK_SAMPLING_SIMD_ADJUST_INL_H
#else
#define NEXTOK_SAMPLING_SIMD_ADJUST_INL_H
#endif

#include <hwy/highway.h>

#include "sampling/simd/kernels.h"
#include "sampling/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::sampling::HWY_NAMESPACE {

HWY_INLINE Floats saturated(Floats scores) {
  return hn::Min(hn::Max(scores, splat(kLowestScore)), splat(kHighestScore));
}

HWY_INLINE void store_unless(hn::Mask<FloatTag> dropped, Floats scores, float* to) {
  hn::StoreU(hn::IfThenElse(dropped, splat(kNoCandidate), scores), kFloat, to);
}

inline void apply_mask(const std::uint32_t* words, const float* from, std::size_t count,
                       float* to) {
  const Ints lane_bits = hn::Set(kInt, 1) << hn::Iota(kInt, 0);
  for (std::size_t first = 0; first < count; first += 32) {
    const Ints word = hn::Set(kInt, static_cast<std::int32_t>(words[first / 32]));
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < 32; i += kLanes) {
      const Ints bits = hn::And(word, hn::ShiftLeftSame(lane_bits, static_cast<int>(i)));
      store_unless(hn::RebindMask(kFloat, hn::Eq(bits, hn::Zero(kInt))), load(from + first + i),
                   to + first + i);
    }
  }
}

inline void apply_bias(const float* biases, float* scores) {
  for (std::size_t i = 0; i < kBlock; i += kLanes) {
    const Floats score = load(scores + i);
    const Floats bias = load(biases + i);
    const auto dropped = hn::Eq(hn::Min(score, bias), splat(kNoCandidate));
    store_unless(dropped, saturated(hn::Add(score, bias)), scores + i);
  }
}

// penalize(), on vectors. Most pages count one token or two, so only their groups are visited.
inline void apply_penalties(const CountPage& page, const Penalties& penalties, float* scores) {
  const Floats repetition = splat(penalties.repetition);
  const Floats frequency = splat(penalties.frequency);
  const Floats presence = splat(penalties.presence);
  const Floats zero = splat(0);
  const auto apply = [&](std::size_t i) HWY_ATTR {
    const Floats before = load(scores + i);
    const Floats repeats = hn::ConvertTo(kFloat, hn::LoadU(kInt, &page.repeats[i]));
    const Floats uses = hn::ConvertTo(kFloat, hn::LoadU(kInt, &page.uses[i]));
    const Floats scaled = hn::IfThenElse(hn::Le(before, zero), hn::Mul(before, repetition),
                                         hn::Div(before, repetition));
    const Floats repeated = hn::IfThenElse(hn::Gt(repeats, zero), saturated(scaled), before);
    const Floats penalty = hn::Add(hn::Mul(uses, frequency), presence);
    const Floats after =
        hn::IfThenElse(hn::Gt(uses, zero), saturated(hn::Sub(repeated, penalty)), repeated);
    store_unless(hn::Eq(before, splat(kNoCandidate)), after, scores + i);
  };
  static_assert(kCountGroup % kLanes == 0);
  for (std::uint32_t groups = page.groups; groups != 0; groups &= groups - 1) {
    const std::size_t first = kCountGroup * static_cast<std::size_t>(std::countr_zero(groups));
    for (std::size_t i = 0; i < kCountGroup; i += kLanes) {
      apply(first + i);
    }
  }
}

inline void apply_floor(float floor, float* scores) {
  for (std::size_t i = 0; i < kBlock; i += kLanes) {
    const Floats score = load(scores + i);
    store_unless(hn::Lt(score, splat(floor)), score, scores + i);
  }
}

}  // namespace nextok::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
