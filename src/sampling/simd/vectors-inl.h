// The vector types and small steps that the kernels share.

#if defined(NEXTOK_SAMPLING_SIMD_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_SAMPLING_SIMD_VECTORS_INL_H
#undef NEXTOK_SAMPLING_SIMD_VECTORS_INL_H
#else
#define NEXTOK_SAMPLING_SIMD_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include "sampling/simd/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::sampling::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, kMaxLanes>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

inline constexpr FloatTag kFloat;
inline constexpr IntTag kInt;
inline constexpr std::size_t kLanes = hn::MaxLanes(kFloat);

// A polynomial is one long chain of dependent operations. Taking each step for several vectors in
// turn keeps the ports busy, which the processor's own reordering does not manage.
inline constexpr std::size_t kWays = 4;
inline constexpr std::size_t kGroup = kWays * kLanes;
using Group = Floats[kWays];  // GCC cannot construct NEON vectors inside a std::array.

HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloat, from); }
HWY_INLINE Floats splat(float value) { return hn::Set(kFloat, value); }
HWY_INLINE float max_lane(Floats vector) { return hn::GetLane(hn::MaxOfLanes(kFloat, vector)); }
HWY_INLINE float lane_sum(Floats vector) { return hn::GetLane(hn::SumOfLanes(kFloat, vector)); }

// For numbers that fit. ConvertTo also handles those that do not, at three more instructions.
HWY_INLINE Ints truncated(Floats vector) {
#if HWY_MAJOR > 1 || HWY_MINOR >= 2
  return hn::ConvertInRangeTo(kInt, vector);
#else
  return hn::ConvertTo(kInt, vector);
#endif
}

// For a vector that is used twice, which GCC would rather load twice.
HWY_INLINE Floats load_once(const float* from) {
  Floats vector = load(from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
  asm("" : "+v"(vector.raw));
#endif
  return vector;
}

template <class Tag>
HWY_INLINE std::uint64_t mask_bits(Tag tag, hn::Mask<Tag> mask) {
  std::array<std::uint8_t, 8> bytes = {};
  hn::StoreMaskBits(tag, mask, bytes.data());
  return hn::MaxLanes(tag) <= 8 ? bytes[0] : std::uint64_t{bytes[1]} << 8U | bytes[0];
}

}  // namespace nextok::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
