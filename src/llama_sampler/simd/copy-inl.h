// Takes the logits out of llama.cpp's array of candidates.

#if defined(NEXTOK_LLAMA_SAMPLER_SIMD_COPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_LLAMA_SAMPLER_SIMD_COPY_INL_H
#undef NEXTOK_LLAMA_SAMPLER_SIMD_COPY_INL_H
#else
#define NEXTOK_LLAMA_SAMPLER_SIMD_COPY_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "llama_sampler/simd/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::llama::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// This is bound by memory: it takes 1.3 times as long as just reading the array, so fewer shuffles
// would gain nothing.
inline std::size_t copy_ordered(const void* candidates, std::size_t count, float* logits) {
  constexpr hn::CappedTag<std::uint32_t, 16> kWord;
  constexpr hn::RebindToFloat<decltype(kWord)> kFloat;
  constexpr std::size_t kLanes = hn::MaxLanes(kWord);
  const auto* words = static_cast<const std::uint32_t*>(candidates);
  auto indices = hn::Iota(kWord, 0);
  std::size_t done = 0;
  for (; done + kCopyBatch <= count; done += kCopyBatch) {
    auto mismatches = hn::Zero(kWord);
    for (std::size_t i = done; i < done + kCopyBatch; i += kLanes) {
      auto ids = hn::Zero(kWord);
      auto bits = ids;
      auto probabilities = ids;
      hn::LoadInterleaved3(kWord, words + 3 * i, ids, bits, probabilities);
      hn::StoreU(hn::BitCast(kFloat, bits), kFloat, logits + i);
      mismatches = hn::Or(mismatches, hn::Xor(ids, indices));
      indices = hn::Add(indices, hn::Set(kWord, kLanes));
    }
    if (!hn::AllTrue(kWord, hn::Eq(mismatches, hn::Zero(kWord)))) {
      break;
    }
  }
  return done;
}

}  // namespace nextok::llama::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
