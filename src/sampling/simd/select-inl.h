// Finding and ordering the best scores.

#if defined(NEXTOK_SAMPLING_SIMD_SELECT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_SAMPLING_SIMD_SELECT_INL_H
#undef NEXTOK_SAMPLING_SIMD_SELECT_INL_H
#else
#define NEXTOK_SAMPLING_SIMD_SELECT_INL_H
#endif

#include <hwy/highway.h>

#include "sampling/simd/kernels.h"
#include "sampling/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::sampling::HWY_NAMESPACE {

inline float max_score(const float* scores, std::size_t count) {
  Floats max0 = splat(kNoCandidate);
  Floats max1 = max0;
  Floats max2 = max0;
  Floats max3 = max0;
  for (const float* at = scores; at != scores + count; at += 8 * kLanes) {
    max0 = hn::Max(max0, hn::Max(load(at), load(at + kLanes)));
    max1 = hn::Max(max1, hn::Max(load(at + 2 * kLanes), load(at + 3 * kLanes)));
    max2 = hn::Max(max2, hn::Max(load(at + 4 * kLanes), load(at + 5 * kLanes)));
    max3 = hn::Max(max3, hn::Max(load(at + 6 * kLanes), load(at + 7 * kLanes)));
  }
  return max_lane(hn::Max(hn::Max(max0, max1), hn::Max(max2, max3)));
}

// -1 in each lane that reaches `low`.
HWY_INLINE Ints reached(const float* scores, Floats low) {
  return hn::BitCast(kInt, hn::VecFromMask(kFloat, hn::Ge(load(scores), low)));
}

inline std::size_t count_at_least(const float* scores, std::size_t count, float low) {
  const Floats lows = splat(low);
  Ints total = hn::Zero(kInt);
  for (const float* at = scores; at != scores + count; at += 4 * kLanes) {
    const Ints first = hn::Add(reached(at, lows), reached(at + kLanes, lows));
    const Ints second = hn::Add(reached(at + 2 * kLanes, lows), reached(at + 3 * kLanes, lows));
    total = hn::Sub(total, hn::Add(first, second));
  }
  return static_cast<std::size_t>(hn::GetLane(hn::SumOfLanes(kInt, total)));
}

inline void match(const float* scores, std::size_t count, float low, float high,
                  std::uint64_t* bits) {
  const Floats lows = splat(low);
  const Floats highs = splat(high);
  for (std::size_t word = 0; word < count / 64; ++word, scores += 64) {
    std::uint64_t found = 0;
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < 64; i += kLanes) {
      const Floats vector = load(scores + i);
      found |= mask_bits(kFloat, hn::And(hn::Ge(vector, lows), hn::Le(vector, highs))) << i;
    }
    bits[word] = found;
  }
}

// Ranks are distinct, so each one's place is the number of better ones.
inline void sort_few(const Rank* ranks, std::size_t count, Rank* sorted) {
  const hn::CappedTag<Rank, kMaxLanes / 2> tag;
  constexpr std::size_t kRanks = hn::MaxLanes(tag);
  for (std::size_t first = 0; first < count; first += 2 * kRanks) {
    const auto own0 = hn::LoadU(tag, ranks + first);
    const auto own1 = hn::LoadU(tag, ranks + first + kRanks);
    auto better0 = hn::Zero(tag);
    auto better1 = better0;
    for (std::size_t i = 0; i < count; ++i) {
      const auto other = hn::Set(tag, ranks[i]);
      better0 = hn::Sub(better0, hn::VecFromMask(tag, hn::Gt(other, own0)));
      better1 = hn::Sub(better1, hn::VecFromMask(tag, hn::Gt(other, own1)));
    }
    std::array<Rank, 2 * kRanks> places = {};
    hn::StoreU(better0, tag, places.data());
    hn::StoreU(better1, tag, places.data() + kRanks);
    for (std::size_t i = 0; i < places.size(); ++i) {
      sorted[places[i]] = ranks[first + i];  // The padding all lands just past the end.
    }
  }
}

}  // namespace nextok::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
