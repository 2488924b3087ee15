// Integer dot products of each lane's weights with a few rows of input. They are exact, so each
// instruction set may compute them differently.
//
// Each implementation is a struct with these functions, whose `inputs` are those of kRows rows,
// kStride apart:
//
// - add_bytes: sums[r] += scale * (codes . row r). Each lane of codes[w] has four bytes from 0 to
//   kTop, for the inputs from 4 w on.
// - add_pairs: sums[r] += codes . row r. Each lane of codes[w] has two 16-bit numbers, for the
//   inputs from 2 w on.
// - scale_from: one of each lane's two 16-bit numbers, in the form of add_bytes' scale.

#if defined(NEXTOK_RUNTIME_NATIVE_SIMD_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_RUNTIME_NATIVE_SIMD_DOT_INL_H
#undef NEXTOK_RUNTIME_NATIVE_SIMD_DOT_INL_H
#else
#define NEXTOK_RUNTIME_NATIVE_SIMD_DOT_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "runtime/native/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {

template <std::size_t kStride, class Number>
HWY_INLINE const Number* in_row(const Number* first, std::size_t row) {
  return reinterpret_cast<const Number*>(reinterpret_cast<const std::byte*>(first) + row * kStride);
}

template <std::size_t kCount>
HWY_INLINE void clear(Ints (&sums)[kCount]) {
#pragma GCC unroll 8
  for (Ints& sum : sums) {
    sum = hn::Zero(kInt);
  }
}

// For implementations whose dot products have 32 bits.
struct WholeLaneScale {
  template <std::size_t kWhich>
  static HWY_INLINE Ints scale_from(Ints pairs) {
    return hn::ShiftRight<16>(kWhich == 0 ? hn::ShiftLeft<16>(pairs) : pairs);
  }
};

#if NEXTOK_NO_VECTORS

struct PlainDot : WholeLaneScale {
  template <std::size_t kWords, class Number>
  static HWY_INLINE Ints dot(const Ints* codes, const Number* inputs) {
    std::int32_t words[kWords][kLanes];
    for (std::size_t word = 0; word < kWords; ++word) {
      hn::StoreU(codes[word], kInt, words[word]);
    }
    std::int32_t sums[kLanes] = {};
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      constexpr std::size_t kColumns = 4 * kWords / sizeof(Number);
      Number row[kColumns];
      for (std::size_t word = 0; word < kWords; ++word) {
        std::memcpy(&row[4 * word / sizeof(Number)], &words[word][lane], 4);
      }
      // Compilers vectorise this loop only if they have not unrolled it.
#pragma GCC unroll 1
      for (std::size_t column = 0; column < kColumns; ++column) {
        sums[lane] += row[column] * inputs[column];
      }
    }
    return hn::LoadU(kInt, sums);
  }

  template <std::size_t kWords, int kTop, std::size_t kStride, std::size_t kRows>
  static HWY_INLINE void add_bytes(const Ints* codes, const std::int8_t* inputs, Ints scale,
                                   Ints (&sums)[kRows]) {
    for (std::size_t row = 0; row < kRows; ++row) {
      sums[row] =
          hn::Add(sums[row], hn::Mul(scale, dot<kWords>(codes, in_row<kStride>(inputs, row))));
    }
  }

  template <std::size_t kWords, std::size_t kStride, std::size_t kRows>
  static HWY_INLINE void add_pairs(const Ints* codes, const std::int16_t* inputs,
                                   Ints (&sums)[kRows]) {
    for (std::size_t row = 0; row < kRows; ++row) {
      sums[row] = hn::Add(sums[row], dot<kWords>(codes, in_row<kStride>(inputs, row)));
    }
  }
};

#else

// The same four bytes in every lane.
HWY_INLINE Ints broadcast_word(const void* from) {
  std::int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return hn::Set(kInt, word);
}

// Multiplies 16-bit numbers, and adds neighbours.
HWY_INLINE Ints multiply_short_pairs(Shorts left, Shorts right) {
  Ints odd = hn::Zero(kInt);
  const Ints even = hn::ReorderWidenMulAccumulate(kInt, left, right, hn::Zero(kInt), odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

// With the instructions that every CPU of the target has.
struct PlainDot {
  // In both halves of the lane.
  template <std::size_t kWhich>
  static HWY_INLINE Ints scale_from(Ints pairs) {
    constexpr std::int32_t kFirst = kWhich == 0 ? 0x01000100 : 0x03020302;
    alignas(16) static constexpr std::int32_t kBytes[] = {kFirst, kFirst + 0x04040404,
                                                          kFirst + 0x08080808, kFirst + 0x0C0C0C0C};
    return hn::TableLookupBytes(pairs, hn::LoadDup128(kInt, kBytes));
  }

  template <std::size_t kWords, int kTop, std::size_t kStride, std::size_t kRows>
  static HWY_INLINE void add_bytes(const Ints* codes, const std::int8_t* inputs, Ints scale,
                                   Ints (&sums)[kRows]) {
    // Sums stay in 16 bits for as long as they cannot overflow, since widening costs a multiply.
    constexpr std::size_t kRun = std::min<std::size_t>(kWords, 32767 / (2 * kTop * 127));
    Shorts shorts[kRows];
#pragma GCC unroll 8
    for (std::size_t word = 0; word < kWords; ++word) {
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        const Shorts products = multiply_byte_pairs(
            codes[word], broadcast_word(in_row<kStride>(inputs + 4 * word, row)));
        shorts[row] = word % kRun == 0 ? products : pinned(hn::Add(shorts[row], products));
      }
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        if (word % kRun == kRun - 1) {
          sums[row] = pinned(
              hn::Add(sums[row], multiply_short_pairs(shorts[row], hn::BitCast(kShort, scale))));
        }
      }
    }
    static_assert(kWords % kRun == 0);
  }

  template <std::size_t kWords, std::size_t kStride, std::size_t kRows>
  static HWY_INLINE void add_pairs(const Ints* codes, const std::int16_t* inputs,
                                   Ints (&sums)[kRows]) {
#pragma GCC unroll 16
    for (std::size_t word = 0; word < kWords; ++word) {
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        const Shorts pair =
            hn::BitCast(kShort, broadcast_word(in_row<kStride>(inputs + 2 * word, row)));
        sums[row] = pinned(
            hn::Add(sums[row], multiply_short_pairs(hn::BitCast(kShort, codes[word]), pair)));
      }
    }
  }
};

#endif

// The optional instructions are written in assembly. Highway has no target for AVX2 with VNNI, or
// for NEON with dot products alone, and compilers refuse their intrinsics outside such a target.

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

// CPUs with VNNI and no AVX-512 know only the instructions' VEX form, which cannot broadcast.
#undef NEXTOK_VNNI
#if HWY_TARGET == HWY_AVX2
#define NEXTOK_VNNI(name, sums, codes, word) \
  asm("%{vex%} " name " %2, %1, %0" : "+x"(sums) : "x"(codes), "x"(broadcast_word(word).raw))
#else
#define NEXTOK_VNNI(name, sums, codes, word) \
  asm(name " %2%{1to16%}, %1, %0"            \
      : "+v"(sums)                           \
      : "v"(codes), "m"(*reinterpret_cast<const char (*)[4]>(word)))
#endif

struct ExtendedDot : WholeLaneScale {
  template <std::size_t kWords, int kTop, std::size_t kStride, std::size_t kRows>
  static HWY_INLINE void add_bytes(const Ints* codes, const std::int8_t* inputs, Ints scale,
                                   Ints (&sums)[kRows]) {
    Ints dots[kRows];
    clear(dots);
#pragma GCC unroll 8
    for (std::size_t word = 0; word < kWords; ++word) {
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        NEXTOK_VNNI("vpdpbusd", dots[row].raw, codes[word].raw,
                    in_row<kStride>(inputs + 4 * word, row));
      }
    }
#pragma GCC unroll 8
    for (std::size_t row = 0; row < kRows; ++row) {
      sums[row] = hn::Add(sums[row], hn::Mul(scale, dots[row]));
    }
  }

  template <std::size_t kWords, std::size_t kStride, std::size_t kRows>
  static HWY_INLINE void add_pairs(const Ints* codes, const std::int16_t* inputs,
                                   Ints (&sums)[kRows]) {
#pragma GCC unroll 16
    for (std::size_t word = 0; word < kWords; ++word) {
#pragma GCC unroll 8
      for (std::size_t row = 0; row < kRows; ++row) {
        NEXTOK_VNNI("vpdpwssd", sums[row].raw, codes[word].raw,
                    in_row<kStride>(inputs + 2 * word, row));
      }
    }
  }
};

#elif HWY_TARGET == HWY_NEON

// GNU as knows sdot only from Armv8.2 on. The directive would drop a newer target's features.
#ifdef __ARM_FEATURE_DOTPROD
#define NEXTOK_ALLOW_SDOT ""
#else
#define NEXTOK_ALLOW_SDOT ".arch armv8.2-a+crypto+dotprod\n"
#endif

struct ExtendedDot : PlainDot, WholeLaneScale {
  using WholeLaneScale::scale_from;

  template <std::size_t kWords, int kTop, std::size_t kStride, std::size_t kRows>
  static HWY_INLINE void add_bytes(const Ints* codes, const std::int8_t* inputs, Ints scale,
                                   Ints (&sums)[kRows]) {
#pragma GCC unroll 8
    for (std::size_t row = 0; row < kRows; ++row) {
      Ints dot = hn::Zero(kInt);
#pragma GCC unroll 2
      for (std::size_t word = 0; word < kWords; word += 4) {
        asm(NEXTOK_ALLOW_SDOT
            "sdot %0.4s, %1.16b, %5.4b[0]\n"
            "sdot %0.4s, %2.16b, %5.4b[1]\n"
            "sdot %0.4s, %3.16b, %5.4b[2]\n"
            "sdot %0.4s, %4.16b, %5.4b[3]"
            : "+&w"(dot.raw)
            : "w"(codes[word].raw), "w"(codes[word + 1].raw), "w"(codes[word + 2].raw),
              "w"(codes[word + 3].raw), "w"(vld1q_s8(in_row<kStride>(inputs + 4 * word, row))));
      }
      sums[row] = hn::Add(sums[row], hn::Mul(scale, dot));
    }
  }
};

#else

using ExtendedDot = PlainDot;

#endif

}  // namespace nextok::runtime::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
