// Unpacks one quantised block from each row of a panel, by the format's description. Every place
// is known at compile time, so what is left is shifts and masks.

#if defined(NEXTOK_RUNTIME_NATIVE_SIMD_PANEL_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_RUNTIME_NATIVE_SIMD_PANEL_BLOCK_INL_H
#undef NEXTOK_RUNTIME_NATIVE_SIMD_PANEL_BLOCK_INL_H
#else
#define NEXTOK_RUNTIME_NATIVE_SIMD_PANEL_BLOCK_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <utility>

#include "runtime/native/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {

// Moves each lane's bit kFrom to bit kTo. What comes in at either end is for the caller to mask.
template <std::size_t kFrom, std::size_t kTo>
HWY_INLINE Ints move_bits(Ints lanes) {
  if constexpr (kFrom > kTo) {
    return hn::ShiftRight<kFrom - kTo>(lanes);
  } else if constexpr (kFrom < kTo) {
    return hn::ShiftLeft<kTo - kFrom>(lanes);
  } else {
    return lanes;
  }
}

HWY_INLINE Ints set_bits(std::uint32_t bits) {
  return hn::Set(kInt, static_cast<std::int32_t>(bits));
}

HWY_INLINE Ints keep_bits(Ints lanes, std::uint32_t mask) { return hn::And(lanes, set_bits(mask)); }

// A block is loaded in chunks of 16 bytes that line up with its codes. A chunk that would stick out
// at either end of the block is moved inside it, and so overlaps its neighbour.
struct Chunks {
  constexpr explicit Chunks(const Format& described)
      : format(described), lead((16 - described.code(0).low.byte % 16) % 16) {}

  [[nodiscard]] constexpr std::size_t holding(std::size_t byte) const { return (byte + lead) / 16; }
  [[nodiscard]] constexpr std::size_t count() const { return holding(format.bytes - 1) + 1; }
  [[nodiscard]] constexpr std::size_t start(std::size_t chunk) const {
    return std::min(std::max(16 * chunk, lead) - lead, format.bytes - 16);
  }

  // Where a byte of the block is, among the bytes of all chunks.
  [[nodiscard]] constexpr std::size_t place(std::size_t byte) const {
    return 16 * holding(byte) + byte - start(holding(byte));
  }

  // The first column whose code is in a chunk; 0 if it has no codes.
  [[nodiscard]] constexpr std::size_t first_use(std::size_t chunk) const {
    for (std::size_t column = 0; column < format.columns; column += 16) {
      const Field code = format.code(column);
      if (holding(code.low.byte) == chunk ||
          (code.high.count != 0 && holding(code.high.byte) == chunk)) {
        return column;
      }
    }
    return 0;
  }

  Format format;
  std::size_t lead;
};

template <std::size_t kIndex>
class PanelBlock {
 public:
  static constexpr Format kFormat = kFormats[kIndex];
  // GCC reads the members of a Format at run time, except in constant expressions.
  static constexpr std::size_t kColumns = kFormat.columns;
  static constexpr std::size_t kBytes = kFormat.bytes;

  // GCC would compile a defaulted one for the base target, where NEON's vectors cannot be made.
  HWY_INLINE PanelBlock() {}  // NOLINT(modernize-use-equals-default)

  // Call it for every fourth column in order, before asking for that column's codes.
  template <std::size_t kColumn>
  HWY_INLINE void load(const RowStarts& rows, std::size_t offset) {
    // The prefetches are spread over the block. On Zen 3, 256 bytes ahead is 7% slower.
    constexpr std::size_t kAhead = 512;
    constexpr std::size_t kLines = whole_parts(kBytes, 64) * kLanes;
#pragma GCC unroll 16
    for (std::size_t line = kLines * kColumn / kColumns; line < kLines * (kColumn + 4) / kColumns;
         ++line) {
      hwy::Prefetch(rows[line % kLanes] + offset + kAhead + line / kLanes * 64);
    }
    load_chunks<kColumn>(rows, offset, std::make_index_sequence<kChunks.count()>());
    if constexpr (kColumn == 0) {
      d_ = load_f16<kFormat.d_at>(rows, offset);
      if constexpr (kFormat.dmin_at.has_value()) {
        dmin_ = load_f16<*kFormat.dmin_at>(rows, offset);
      }
    }
  }

  // The codes of four columns from kColumn on, a byte each.
  template <std::size_t kColumn>
  [[nodiscard]] HWY_INLINE Ints codes() const {
    const Ints bytes = four<kFormat.code(kColumn), kFormat.code(kColumn + 3)>();
    if constexpr (kFormat.code_values.has_value()) {
      return look_up(*kFormat.code_values, bytes);
    } else {
      return bytes;
    }
  }

  // The scales of four groups from kGroup on, a signed byte each.
  template <std::size_t kGroup>
  [[nodiscard]] HWY_INLINE Ints scales() const {
    constexpr std::uint32_t kSigns = kFormat.scale_zero == 0 ? 0 : 0x80808080U;
    constexpr std::uint32_t kBias = kSigns - kFormat.scale_zero * 0x01010101U;
    // Each byte gets 128 - scale_zero, which carries into no other, and then loses the 128.
    const Ints bytes = four<kFormat.scale(kGroup), kFormat.scale(kGroup + 3)>();
    return hn::Xor(hn::Add(bytes, set_bits(kBias)), set_bits(kSigns));
  }

  template <std::size_t kGroup>
  [[nodiscard]] HWY_INLINE Ints mins() const {
    if constexpr (kFormat.dmin_at.has_value()) {
      return four<kFormat.min(kGroup), kFormat.min(kGroup + 3)>();
    } else {
      return scales<kGroup>();
    }
  }

  [[nodiscard]] HWY_INLINE Floats d() const { return d_; }

  // What the mins multiply.
  [[nodiscard]] HWY_INLINE Floats offset() const {
    if constexpr (kFormat.dmin_at.has_value()) {
      constexpr bool kNegative = kFormat.min_sign < 0;
      return kNegative ? hn::Neg(dmin_) : dmin_;
    } else {
      constexpr float kZero = kFormat.code_zero;
      return hn::Mul(d(), hn::Set(kFloat, -kZero));
    }
  }

  // d times one group's scale.
  template <std::size_t kGroup>
  [[nodiscard]] HWY_INLINE Floats whole_scale() const {
    constexpr Field kScale = kFormat.scale(kGroup);
    if constexpr (kScale.bits() == 0) {
      return d();
    } else {
      constexpr int kZero = kFormat.scale_zero;
      const Ints field =
          hn::Or(one_field<kScale.low, 0>(), one_field<kScale.high, kScale.low.count>());
      return hn::Mul(d(), hn::ConvertTo(kFloat, hn::Sub(field, hn::Set(kInt, kZero))));
    }
  }

 private:
  static constexpr Chunks kChunks{kFormat};

  template <std::size_t kColumn, std::size_t... kChunk>
  HWY_INLINE void load_chunks(const RowStarts& rows, std::size_t offset,
                              std::index_sequence<kChunk...> /*all*/) {
    // Loading 32 columns early hides the latency, and leaves most of the block out of the
    // registers.
    (load_chunk_if<kChunk, std::max(kChunks.first_use(kChunk), kBlock) - kBlock == kColumn>(rows,
                                                                                            offset),
     ...);
  }

  template <std::size_t kChunk, bool kDue>
  HWY_INLINE void load_chunk_if(const RowStarts& rows, std::size_t offset) {
    if constexpr (kDue) {
      constexpr std::size_t kStart = kChunks.start(kChunk);
      load_transposed(rows, offset + kStart, &words_[4 * kChunk]);
    }
  }

  // The word that has a byte of the block, shifted so that the byte's bit kShift is at bit kTo.
  template <std::size_t kByte, std::size_t kShift, std::size_t kTo>
  [[nodiscard]] HWY_INLINE Ints word_at() const {
    constexpr std::size_t kPlace = kChunks.place(kByte);
    return move_bits<kPlace % 4 * 8 + kShift, kTo>(words_[kPlace / 4]);
  }

  // In a small block, no chunk that holds codes has it, and a chunk of its own costs a fifth more.
  template <std::size_t kByte>
  [[nodiscard]] HWY_INLINE Floats load_f16(const RowStarts& rows, std::size_t offset) const {
    if constexpr (kColumns == kBlock) {
      return gather_f16(rows, offset + kByte);
    } else {
      static_assert(kChunks.place(kByte) % 2 == 0);
      return widen_f16(kFloat, low_halves(word_at<kByte, 0, 0>()));
    }
  }

  template <Bits kBits, std::size_t kTo>
  [[nodiscard]] HWY_INLINE Ints one_field() const {
    return keep_bits(word_at<kBits.byte, kBits.shift, kTo>(), ((1U << kBits.count) - 1) << kTo);
  }

  // Four fields, from kFirst to kLast, a byte each.
  template <Field kFirst, Field kLast>
  [[nodiscard]] HWY_INLINE Ints four() const {
    const Ints low = four_parts<kFirst.low, kLast.low, 0>();
    if constexpr (kFirst.high.count == 0) {
      return low;
    } else {
      return hn::Or(low, four_parts<kFirst.high, kLast.high, kFirst.low.count>());
    }
  }

  // A part of four fields, from kFirst to kLast, each at bit kTo of a byte.
  template <Bits kFirst, Bits kLast, std::size_t kTo>
  [[nodiscard]] HWY_INLINE Ints four_parts() const {
    constexpr std::uint32_t kMask = (((1U << kFirst.count) - 1) << kTo) * 0x01010101U;
    if constexpr (kLast.byte == kFirst.byte) {
      static_assert(kFirst.count == 1 && kLast.shift == kFirst.shift + 3);
      // The product holds copies of the four bits, 7 places apart.
      const Ints bits = one_field<Bits{kFirst.byte, kFirst.shift, 4}, 0>();
      return keep_bits(hn::Mul(bits, pinned(hn::Set(kInt, 0x00204081 << kTo))), kMask);
    } else if constexpr (kChunks.place(kFirst.byte) % 4 == 0) {
      static_assert(kLast.byte == kFirst.byte + 3);
      return keep_bits(word_at<kFirst.byte, kFirst.shift, kTo>(), kMask);
    } else {
      static_assert(kLast.byte == kFirst.byte + 3 && kChunks.place(kFirst.byte) % 4 == 2);
      return hn::Or(
          keep_bits(word_at<kFirst.byte, kFirst.shift, kTo>(), kMask & 0xFFFFU),
          keep_bits(word_at<kFirst.byte + 2, kFirst.shift, kTo + 16>(), kMask & 0xFFFF0000U));
    }
  }

  Floats d_;
  Floats dmin_;
  Ints words_[4 * kChunks.count()];
};

}  // namespace nextok::runtime::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
