// Kernels on one row of activations.

#if defined(NEXTOK_RUNTIME_NATIVE_SIMD_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_RUNTIME_NATIVE_SIMD_ROWS_INL_H
#undef NEXTOK_RUNTIME_NATIVE_SIMD_ROWS_INL_H
#else
#define NEXTOK_RUNTIME_NATIVE_SIMD_ROWS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "runtime/native/simd/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, kBlock / 2>;
using Floats = hn::Vec<FloatTag>;
inline constexpr FloatTag kFloat;
inline constexpr std::size_t kLanes = hn::MaxLanes(kFloat);

// Codes of 16 bits multiply as fast as codes of 8, whose products need their signs moved and their
// sums widened. They are also fine enough for a whole row to share one scale.
inline float quantize(const float* row, std::size_t blocks, CodeBlock* out, std::size_t stride) {
  constexpr float kLargestCode = 32767;
  constexpr float kLeastRange = 1e-30F;  // Keeps the inverse of the scale finite.
  Floats largest = hn::Set(kFloat, kLeastRange);
  Floats poison = hn::Zero(kFloat);
  for (std::size_t column = 0; column < blocks * kBlock; column += 2 * kLanes) {
    const Floats first = hn::Abs(hn::LoadU(kFloat, row + column));
    const Floats second = hn::Abs(hn::LoadU(kFloat, row + column + kLanes));
    largest = hn::Max(largest, hn::Max(first, second));
    poison = hn::Or(poison, hn::Mul(hn::Add(first, second), hn::Zero(kFloat)));
  }
  const float range = hn::GetLane(hn::MaxOfLanes(kFloat, largest));
  const Floats inverse = hn::Set(kFloat, kLargestCode / range);
  const hn::Rebind<std::int16_t, FloatTag> codes;
  for (std::size_t block = 0; block < blocks; ++block) {
    for (std::size_t lane = 0; lane < kBlock; lane += kLanes) {
      const Floats scaled = hn::Mul(hn::LoadU(kFloat, row + block * kBlock + lane), inverse);
      hn::Store(hn::DemoteTo(codes, hn::NearestInt(scaled)), codes,
                &out[block * stride].values[lane]);
    }
  }
  return range / kLargestCode + hn::GetLane(hn::SumOfLanes(kFloat, poison));
}

inline void swiglu(float* gate, const float* up, std::size_t blocks) {
  const Floats one = hn::Set(kFloat, 1.0F);
  const Floats limit = hn::Set(kFloat, 80.0F);  // Exp is right only where its result is finite.
  for (std::size_t column = 0; column < blocks * kBlock; column += kLanes) {
    const Floats value = hn::LoadU(kFloat, gate + column);
    const Floats decay = hn::Exp(kFloat, hn::Clamp(hn::Neg(value), hn::Neg(limit), limit));
    const Floats silu =
        hn::IfThenZeroElse(hn::Lt(value, hn::Neg(limit)), hn::Div(value, hn::Add(one, decay)));
    hn::StoreU(hn::Mul(silu, hn::LoadU(kFloat, up + column)), kFloat, gate + column);
  }
}

}  // namespace nextok::runtime::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
