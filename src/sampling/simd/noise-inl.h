// Philox for a block of ids at once, to find the few whose Gumbel noise is large.

#if defined(NEXTOK_SAMPLING_SIMD_NOISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_SAMPLING_SIMD_NOISE_INL_H
#undef NEXTOK_SAMPLING_SIMD_NOISE_INL_H
#else
#define NEXTOK_SAMPLING_SIMD_NOISE_INL_H
#endif

#include <hwy/highway.h>

#include "sampling/simd/kernels.h"
#include "sampling/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::sampling::HWY_NAMESPACE {

inline void match_noise(const RandomStreams& rng, std::size_t block, std::uint32_t word,
                        std::uint64_t* bits) {
  constexpr auto kStream = static_cast<std::uint32_t>(Stream::gumbel);
  std::fill_n(bits, kBlock / 64, 0);
#if HWY_TARGET == HWY_SCALAR
  for (std::size_t i = 0; i < kBlock; ++i) {
    const auto id = static_cast<std::uint32_t>(block * kBlock + i);
    const bool large = philox({rng.position, rng.choice, kStream, id}, rng.seed)[0] >= word;
    bits[i / 64] |= static_cast<std::uint64_t>(large) << (i % 64);
  }
#else
  // A word lives in the low half of a 64-bit lane. MulEven ignores what gathers in the high half.
  const hn::CappedTag<std::uint64_t, kMaxLanes / 2> wide;
  const hn::Repartition<std::uint32_t, decltype(wide)> narrow;
  const hn::RebindToSigned<decltype(wide)> signed_wide;
  for (std::size_t i = 0; i < kBlock; i += hn::MaxLanes(wide)) {
    auto word0 = hn::Set(wide, rng.position);
    auto word1 = hn::Set(wide, rng.choice);
    auto word2 = hn::Set(wide, kStream);
    auto word3 = hn::Add(hn::Iota(wide, 0), hn::Set(wide, block * kBlock + i));
    auto key0 = static_cast<std::uint32_t>(rng.seed);
    auto key1 = static_cast<std::uint32_t>(rng.seed >> 32U);
    HWY_UNROLL(10)
    for (int round = 0; round < kPhiloxRounds; ++round) {
      const auto first =
          hn::MulEven(hn::BitCast(narrow, word0), hn::Set(narrow, kPhiloxMultipliers[0]));
      const auto second =
          hn::MulEven(hn::BitCast(narrow, word2), hn::Set(narrow, kPhiloxMultipliers[1]));
      word0 = hn::Xor(hn::ShiftRight<32>(second), hn::Xor(word1, hn::Set(wide, key0)));
      word2 = hn::Xor(hn::ShiftRight<32>(first), hn::Xor(word3, hn::Set(wide, key1)));
      word1 = second;
      word3 = first;
      key0 += kPhiloxKeySteps[0];
      key1 += kPhiloxKeySteps[1];
    }
    const auto result = hn::BitCast(signed_wide, hn::And(word0, hn::Set(wide, 0xFFFFFFFF)));
    const auto large = hn::Gt(result, hn::Set(signed_wide, std::int64_t{word} - 1));
    bits[i / 64] |= mask_bits(signed_wide, large) << (i % 64);
  }
#endif
}

}  // namespace nextok::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
