// Vectors whose lanes belong to different rows of a matrix, and the steps on them that differ from
// one instruction set to another.

#if defined(NEXTOK_RUNTIME_NATIVE_SIMD_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_RUNTIME_NATIVE_SIMD_LANES_INL_H
#undef NEXTOK_RUNTIME_NATIVE_SIMD_LANES_INL_H
#else
#define NEXTOK_RUNTIME_NATIVE_SIMD_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "base/exact_math-inl.h"
#include "nextok/half.h"
#include "runtime/native/simd/kernels.h"

#undef NEXTOK_NO_VECTORS
#define NEXTOK_NO_VECTORS (HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128)

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace exact = base::HWY_NAMESPACE;

using exact::Floats;
using exact::kLanes;
using IntTag = hn::RebindToSigned<exact::Tag>;
using Ints = hn::Vec<IntTag>;
inline constexpr exact::Tag kFloat;
inline constexpr IntTag kInt;

using HalfTag = hn::Rebind<std::uint16_t, IntTag>;
using Halves = hn::Vec<HalfTag>;
inline constexpr HalfTag kHalf;

// Where each lane's row starts.
using RowStarts = std::array<const std::byte*, kLanes>;

// The last row of the matrix stands in for those past its end.
template <std::size_t kCount>
HWY_INLINE std::array<const std::byte*, kCount> find_rows(const Matrix& matrix,
                                                          std::size_t row_bytes, Panel panel) {
  std::array<const std::byte*, kCount> rows;
  std::size_t offset = panel.first * row_bytes;
  for (const std::byte*& row : rows) {
    row = matrix.data + offset;
    offset = std::min(offset + panel.step * row_bytes, (matrix.rows - 1) * row_bytes);
  }
  return rows;
}

// Hides a value from the optimiser. Left alone, it does all the multiplications of a long sum first
// and runs out of registers, and it turns a multiplication by a constant into many shifts.
template <class Vector>
HWY_INLINE Vector pinned(Vector vector) {
#if !NEXTOK_NO_VECTORS && HWY_ARCH_X86
  asm("" : "+v"(vector.raw));
#elif !NEXTOK_NO_VECTORS
  asm("" : "+w"(vector.raw));
#endif
  return vector;
}

HWY_INLINE std::uint16_t load_bits(const std::byte* from) {
  std::uint16_t bits = 0;
  std::memcpy(&bits, from, sizeof bits);
  return bits;
}

// f16 numbers, as their bits.
template <class Tag>
HWY_INLINE hn::Vec<Tag> widen_f16(Tag tag, hn::Vec<hn::Rebind<std::uint16_t, Tag>> bits) {
#if NEXTOK_NO_VECTORS || HWY_TARGET == HWY_SSE4
  // Highway's stand-in for the instruction can turn infinity and NaN into numbers.
  const Ints lanes = hn::PromoteTo(kInt, bits);
  const Ints magnitude = hn::And(lanes, hn::Set(kInt, 0x7FFF));
  const Ints normal = hn::Add(hn::ShiftLeft<13>(magnitude), hn::Set(kInt, 112 << 23));
  const Floats subnormal = hn::Mul(hn::ConvertTo(kFloat, magnitude), hn::Set(kFloat, 0x1p-24F));
  const Ints finite =
      hn::IfThenElse(hn::Lt(magnitude, hn::Set(kInt, 0x400)), hn::BitCast(kInt, subnormal), normal);
  const Ints special =
      hn::IfThenElseZero(hn::Gt(magnitude, hn::Set(kInt, 0x7BFF)), hn::Set(kInt, 0x7F800000));
  const Ints sign = hn::ShiftLeft<31>(hn::ShiftRight<15>(lanes));
  return hn::BitCast(tag, hn::Or3(finite, special, sign));
#else
  return hn::PromoteTo(tag, hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), bits));
#endif
}

HWY_INLINE Halves low_halves(Ints lanes) {
  return hn::TruncateTo(kHalf, hn::BitCast(hn::RebindToUnsigned<IntTag>(), lanes));
}

#if NEXTOK_NO_VECTORS

HWY_INLINE Floats gather_f16(const RowStarts& rows, std::size_t offset) {
  std::uint16_t lanes[kLanes];
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    lanes[lane] = load_bits(rows[lane] + offset);
  }
  return widen_f16(kFloat, hn::LoadU(kHalf, lanes));
}

HWY_INLINE void load_transposed(const RowStarts& rows, std::size_t offset, Ints* words) {
  for (std::size_t word = 0; word < 4; ++word) {
    std::int32_t lanes[kLanes];
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      std::memcpy(&lanes[lane], rows[lane] + offset + 4 * word, 4);
    }
    words[word] = hn::LoadU(kInt, lanes);
  }
}

HWY_INLINE Ints look_up(const std::array<std::int8_t, 16>& table, Ints codes) {
  std::int32_t lanes[kLanes];
  hn::StoreU(codes, kInt, lanes);
  for (std::uint8_t& byte : reinterpret_cast<std::uint8_t (&)[sizeof lanes]>(lanes)) {
    byte = static_cast<std::uint8_t>(table[byte]);
  }
  return hn::LoadU(kInt, lanes);
}

template <std::size_t kParity>
HWY_INLINE Ints widen_bytes(Ints bytes) {
  const Ints low = hn::ShiftRight<24>(hn::ShiftLeft<24 - 8 * kParity>(bytes));
  const Ints high = hn::ShiftRight<24>(hn::ShiftLeft<8 - 8 * kParity>(bytes));
  return hn::Or(hn::And(low, hn::Set(kInt, 0xFFFF)), hn::ShiftLeft<16>(high));
}

#else

// Each 16 bytes of the result come from another row: rows[0], rows[4], and so on.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_every_fourth(Tag tag, const std::byte* const* rows,
                                          std::size_t offset) {
  if constexpr (hn::MaxLanes(Tag()) == 16) {
    return hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(*rows + offset));
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  } else if constexpr (hn::MaxLanes(Tag()) == 32) {
    // On Zen 3, two broadcasts and a blend have twice the rate of a load and an insert.
    return hn::ConcatUpperLower(
        tag, hn::LoadDup128(tag, reinterpret_cast<const std::uint8_t*>(rows[4] + offset)),
        hn::LoadDup128(tag, reinterpret_cast<const std::uint8_t*>(*rows + offset)));
#endif
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_every_fourth(half, rows + hn::MaxLanes(half) / 4, offset),
                       load_every_fourth(half, rows, offset));
  }
}

// Reads 16 bytes of each row. Lane i of words[w] gets the w-th four bytes of row i.
HWY_INLINE void load_transposed(const RowStarts& rows, std::size_t offset, Ints* words) {
  const hn::Repartition<std::uint8_t, IntTag> bytes;
  const hn::Repartition<std::uint64_t, IntTag> pairs;
  const Ints a = hn::BitCast(kInt, load_every_fourth(bytes, rows.data(), offset));
  const Ints b = hn::BitCast(kInt, load_every_fourth(bytes, &rows[1], offset));
  const auto ab_low = hn::BitCast(pairs, hn::InterleaveLower(kInt, a, b));
  const auto ab_high = hn::BitCast(pairs, hn::InterleaveUpper(kInt, a, b));
  const Ints c = hn::BitCast(kInt, load_every_fourth(bytes, &rows[2], offset));
  const Ints d = hn::BitCast(kInt, load_every_fourth(bytes, &rows[3], offset));
  const auto cd_low = hn::BitCast(pairs, hn::InterleaveLower(kInt, c, d));
  const auto cd_high = hn::BitCast(pairs, hn::InterleaveUpper(kInt, c, d));
  words[0] = hn::BitCast(kInt, hn::InterleaveLower(pairs, ab_low, cd_low));
  words[1] = hn::BitCast(kInt, hn::InterleaveUpper(pairs, ab_low, cd_low));
  words[2] = hn::BitCast(kInt, hn::InterleaveLower(pairs, ab_high, cd_high));
  words[3] = hn::BitCast(kInt, hn::InterleaveUpper(pairs, ab_high, cd_high));
}

// Replaces each byte, which is below 16, by its entry in the table.
HWY_INLINE Ints look_up(const std::array<std::int8_t, 16>& table, Ints codes) {
  const hn::Repartition<std::int8_t, IntTag> bytes;
  return hn::BitCast(
      kInt, hn::TableLookupBytes(hn::LoadDup128(bytes, table.data()), hn::BitCast(bytes, codes)));
}

using ShortTag = hn::Repartition<std::int16_t, IntTag>;
using Shorts = hn::Vec<ShortTag>;
inline constexpr ShortTag kShort;

// Multiplies unsigned by signed bytes, and adds neighbours. Highway 1.0.3 has no name for it.
HWY_INLINE Shorts multiply_byte_pairs(Ints codes, Ints inputs) {
#if HWY_TARGET == HWY_AVX3
  return Shorts{_mm512_maddubs_epi16(codes.raw, inputs.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Shorts{_mm256_maddubs_epi16(codes.raw, inputs.raw)};
#elif HWY_TARGET == HWY_SSE4
  return Shorts{_mm_maddubs_epi16(codes.raw, inputs.raw)};
#else
  const int8x16_t left = vreinterpretq_s8_s32(codes.raw);
  const int8x16_t right = vreinterpretq_s8_s32(inputs.raw);
  return Shorts(
      vpaddq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right)));
#endif
}

// The even or the odd signed bytes, as 16-bit numbers.
template <std::size_t kParity>
HWY_INLINE Ints widen_bytes(Ints bytes) {
  const Shorts pairs = hn::BitCast(kShort, bytes);
  if constexpr (kParity == 1) {
    return hn::BitCast(kInt, hn::ShiftRight<8>(pairs));
  } else if constexpr (HWY_TARGET == HWY_NEON) {
    return hn::BitCast(kInt, hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)));
  } else {
    return hn::BitCast(kInt, multiply_byte_pairs(hn::Set(kInt, 0x00010001), bytes));
  }
}

// Joins the 16-bit numbers of four rows at a time in an ordinary register, which spares the vector
// units.
template <class Tag>
HWY_INLINE hn::Vec<Tag> gather_shorts(Tag tag, const std::byte* const* rows, std::size_t offset) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    std::uint64_t joined = 0;
    for (std::size_t lane = 0; lane < 4; ++lane) {
      joined |= std::uint64_t{load_bits(rows[lane] + offset)} << (16 * lane);
    }
    return hn::LoadU(tag, reinterpret_cast<const std::uint16_t*>(&joined));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, gather_shorts(half, rows + hn::MaxLanes(half), offset),
                       gather_shorts(half, rows, offset));
  }
}

HWY_INLINE Floats gather_f16(const RowStarts& rows, std::size_t offset) {
  return widen_f16(kFloat, gather_shorts(kHalf, rows.data(), offset));
}

#endif

}  // namespace nextok::runtime::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
