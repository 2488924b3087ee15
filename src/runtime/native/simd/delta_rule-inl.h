// The update of a gated delta net. Each lane works on another column of a head's matrix, so no sum
// crosses lanes, and every target gives the bits of reference::delta_rule().

#if defined(NEXTOK_RUNTIME_NATIVE_SIMD_DELTA_RULE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_RUNTIME_NATIVE_SIMD_DELTA_RULE_INL_H
#undef NEXTOK_RUNTIME_NATIVE_SIMD_DELTA_RULE_INL_H
#else
#define NEXTOK_RUNTIME_NATIVE_SIMD_DELTA_RULE_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "base/exact_math-inl.h"
#include "runtime/native/simd/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE::delta {

namespace hn = hwy::HWY_NAMESPACE;
namespace exact = base::HWY_NAMESPACE;
using exact::Floats;
using exact::kLanes;
using exact::kTag;

// With three sums or factors for each of these, AVX2's registers are full.
inline constexpr std::size_t kVectors = std::min<std::size_t>(4, kDeltaTile / kLanes);

// Takes kVectors vectors of columns through all the tokens, while they stay in the L1 cache. One
// loop over the rows updates them, reads the output, and recalls the next token's key.
HWY_INLINE void update_columns(const DeltaWork& work, std::size_t column) {
  const std::size_t offset = (column - column % kDeltaTile) * work.key_size + column % kDeltaTile;
  const float* from = work.from + offset;
  float* const to = work.to + offset;
  Floats recalled[kVectors];
  Floats change[kVectors];
  Floats output[kVectors];
  for (Floats& sum : recalled) {
    sum = hn::Zero(kTag);
  }
  for (std::size_t row = 0; row < work.key_size; ++row) {
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      recalled[v] = exact::fma(hn::LoadU(kTag, from + row * kDeltaTile + v * kLanes),
                               hn::Set(kTag, work.keys[row]), recalled[v]);
    }
  }
  for (std::size_t token = 0; token < work.tokens; ++token, from = to) {
    const std::size_t at = token * work.stride;
    const float* const query = work.queries + at;
    const float* const key = work.keys + at;
    const float* const next_key = token + 1 < work.tokens ? key + work.stride : key;
    const Floats decay = hn::Set(kTag, work.decays[at]);
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Floats value = hn::LoadU(kTag, work.values + at + column + v * kLanes);
      change[v] =
          hn::Mul(hn::Sub(value, hn::Mul(decay, recalled[v])), hn::Set(kTag, work.betas[at]));
      recalled[v] = output[v] = hn::Zero(kTag);
    }
    for (std::size_t row = 0, rows = work.key_size; row < rows; ++row) {
      const Floats key_channel = hn::Set(kTag, key[row]);
      const Floats query_channel = hn::Set(kTag, query[row]);
      const Floats next_channel = hn::Set(kTag, next_key[row]);
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) {
        const std::size_t cell = row * kDeltaTile + v * kLanes;
        const Floats updated =
            exact::fma(key_channel, change[v], hn::Mul(decay, hn::LoadU(kTag, from + cell)));
        hn::StoreU(updated, kTag, to + cell);
        output[v] = exact::fma(updated, query_channel, output[v]);
        recalled[v] = exact::fma(updated, next_channel, recalled[v]);
      }
    }
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      hn::StoreU(output[v], kTag, work.outputs + token * work.output_stride + column + v * kLanes);
    }
  }
}

inline void update(const DeltaWork& work) {
  for (std::size_t column = 0; column < work.value_size; column += kVectors * kLanes) {
    update_columns(work, column);
  }
}

}  // namespace nextok::runtime::native::HWY_NAMESPACE::delta
HWY_AFTER_NAMESPACE();

#endif
