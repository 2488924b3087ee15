// weight_of() of arithmetic.h on vectors, bit for bit.

#if defined(NEXTOK_SAMPLING_SIMD_WEIGH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_SAMPLING_SIMD_WEIGH_INL_H
#undef NEXTOK_SAMPLING_SIMD_WEIGH_INL_H
#else
#define NEXTOK_SAMPLING_SIMD_WEIGH_INL_H
#endif

#include <hwy/highway.h>

#include "sampling/simd/kernels.h"
#include "sampling/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::sampling::HWY_NAMESPACE {

// Scaling a polynomial by a power of 2 changes none of its roundings, and with this one its value
// is a whole number below 2^31.
inline constexpr int kPowerBits = 30;

// Stores floor(power * 2^32 / 2^shift) for each lane, at the places that stored_at() gives.
HWY_INLINE void store_shifted(Ints power, Ints shift, std::uint64_t* to) {
#if HWY_TARGET == HWY_SCALAR
  *to = static_cast<std::uint64_t>(hn::GetLane(power)) << 32U >> hn::GetLane(shift);
#else
  const hn::Repartition<std::uint64_t, IntTag> wide;
  const Ints zero = hn::Zero(kInt);
  hn::StoreU(hn::BitCast(wide, hn::InterleaveLower(kInt, zero, power)) >>
                 hn::BitCast(wide, hn::InterleaveLower(kInt, shift, zero)),
             wide, to);
  hn::StoreU(hn::BitCast(wide, hn::InterleaveUpper(kInt, zero, power)) >>
                 hn::BitCast(wide, hn::InterleaveUpper(kInt, shift, zero)),
             wide, to + kLanes / 2);
#endif
}

// Interleaving works within 128 bits, so it sends pairs of lanes to the two halves in turn.
constexpr std::size_t stored_at(std::size_t index) {
  const std::size_t lane = index % kLanes;
  return index - lane + lane / 2 % 2 * (kLanes / 2) + lane / 4 * 2 + lane % 2;
}

struct WeightGroup {
  alignas(64) std::array<std::uint64_t, kGroup> weights;  // By stored_at().
  alignas(64) std::array<std::int32_t, kGroup> bins;
};

// exponent_of() and weight_of(), for kGroup scores.
template <bool kDivides>
HWY_INLINE void weigh_group(const float* scores, float best, float temperature, WeightGroup& out) {
  constexpr float kScale = 1U << kPowerBits;
  constexpr int kShiftOfBest = 32 + kPowerBits - kWeightBits;
  Group rounded;
  Group r;
  Group power;
  for (std::size_t way = 0; way < kWays; ++way) {
    Floats x = hn::Sub(load(scores + way * kLanes), splat(best));
    if constexpr (kDivides) {
      x = hn::Div(x, splat(temperature));
    }
    x = hn::Max(x, splat(kLowestExponent));
    hn::StoreU(truncated(hn::Mul(x, splat(kBinsPerExponent))), kInt, &out.bins[way * kLanes]);
    rounded[way] = hn::Add(hn::Mul(x, splat(kLog2E)), splat(kRounder));
    const Floats n = hn::Sub(rounded[way], splat(kRounder));
    r[way] = hn::Sub(hn::Sub(x, hn::Mul(n, splat(kLn2High))), hn::Mul(n, splat(kLn2Low)));
    power[way] = splat(kExpPolynomial[0] * kScale);
  }
  for (std::size_t term = 1; term < kExpPolynomial.size(); ++term) {
    for (std::size_t way = 0; way < kWays; ++way) {
      power[way] = hn::Add(hn::Mul(power[way], r[way]), splat(kExpPolynomial[term] * kScale));
    }
  }
  for (std::size_t way = 0; way < kWays; ++way) {
    const Ints shift =
        hn::Sub(hn::BitCast(kInt, splat(kRounder + kShiftOfBest)), hn::BitCast(kInt, rounded[way]));
    store_shifted(truncated(power[way]), shift, &out.weights[way * kLanes]);
  }
}

inline void running_sums(const float* scores, std::size_t count, float best, float temperature,
                         std::uint64_t before, std::uint64_t* sums) {
  WeightGroup group;
  for (std::size_t first = 0; first < count; first += kGroup) {
    weigh_group<true>(scores + first, best, temperature, group);
    HWY_UNROLL(32)
    for (std::size_t i = 0; i < kGroup; ++i) {
      before += group.weights[stored_at(i)];
      sums[first + i] = before;
    }
  }
}

HWY_INLINE void add_group(const WeightGroup& group, std::uint64_t* sums) {
  HWY_UNROLL(64)
  for (std::size_t i = 0; i < kGroup; ++i) {
    sums[static_cast<std::uint32_t>(group.bins[i])] += group.weights[stored_at(i)];
  }
}

// Each group's scalar additions run beside the next group's vector arithmetic.
template <bool kDivides>
void add_to_bins_at(const float* scores, std::size_t count, float best, float temperature,
                    std::uint64_t* sums) {
  std::array<WeightGroup, 2> groups;
  WeightGroup* full = groups.data();
  WeightGroup* filling = &groups[1];
  weigh_group<kDivides>(scores, best, temperature, *full);
  for (std::size_t next = kGroup; next < count; next += kGroup) {
    weigh_group<kDivides>(scores + next, best, temperature, *filling);
    add_group(*full, sums);
    std::swap(full, filling);
  }
  add_group(*full, sums);
}

inline void add_to_bins(const float* scores, std::size_t count, float best, float temperature,
                        std::uint64_t* sums) {
  if (temperature == 1) {
    add_to_bins_at<false>(scores, count, best, temperature, sums);
  } else {
    add_to_bins_at<true>(scores, count, best, temperature, sums);
  }
}

}  // namespace nextok::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
