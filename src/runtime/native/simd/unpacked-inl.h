// The three forms into which quantised weights are unpacked, one for each form of input, with the
// arithmetic of the scalar reference. Each holds kColumns columns of a panel, and has:
//
// - unpack<column>(block) takes four columns from a PanelBlock.
// - add_step(step, inputs, products) adds the integer products of kStep columns, for each row.
// - finish(inputs, products, totals) scales the products of all steps, and adds them to the totals.

#if defined(NEXTOK_RUNTIME_NATIVE_SIMD_UNPACKED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_RUNTIME_NATIVE_SIMD_UNPACKED_INL_H
#undef NEXTOK_RUNTIME_NATIVE_SIMD_UNPACKED_INL_H
#else
#define NEXTOK_RUNTIME_NATIVE_SIMD_UNPACKED_INL_H
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "runtime/native/simd/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {

// GCC would compile defaulted constructors for the base target, where NEON's vectors cannot be
// made.

// NOLINTBEGIN(modernize-use-equals-default)

template <int kTop, class Dot>
struct NarrowWeights {
  using Input = NarrowBlock;
  static constexpr std::size_t kColumns = kBlock;
  static constexpr std::size_t kStep = kBlock;

  HWY_INLINE NarrowWeights() {}

  template <std::size_t kColumn, class Block>
  HWY_INLINE void unpack(const Block& block) {
    codes[kColumn / 4] = block.template codes<kColumn>();
    if constexpr (kColumn == 0) {
      d = block.d();
      offset = block.offset();
    }
  }

  template <std::size_t kRows>
  HWY_INLINE void add_step(std::size_t /*step*/, const Input* inputs,
                           Ints (&products)[kRows]) const {
    const Ints one = Dot::template scale_from<0>(hn::Set(kInt, 1));
    Dot::template add_bytes<kStep / 4, kTop, sizeof(Input)>(codes, inputs->codes.data(), one,
                                                            products);
  }

  template <std::size_t kRows>
  HWY_INLINE void finish(const Input* inputs, const Ints (&products)[kRows],
                         Floats (&totals)[kRows]) const {
#pragma GCC unroll 8
    for (std::size_t row = 0; row < kRows; ++row) {
      const Floats shift = hn::Mul(offset, hn::Set(kFloat, inputs[row].sum));
      const Floats sum = exact::fma(d, hn::ConvertTo(kFloat, products[row]), shift);
      totals[row] = exact::fma(sum, hn::Set(kFloat, inputs[row].scale), totals[row]);
    }
  }

  Ints codes[kColumns / 4];
  Floats d;
  Floats offset;
};

template <int kTop, std::size_t kGroup, class Dot>
struct NarrowSuperWeights {
  using Input = NarrowSuperBlock;
  static constexpr std::size_t kColumns = kSuperBlock;
  static constexpr std::size_t kStep = kGroup;
  static constexpr std::size_t kGroups = kColumns / kGroup;

  HWY_INLINE NarrowSuperWeights() {}

  template <std::size_t kColumn, class Block>
  HWY_INLINE void unpack(const Block& block) {
    if constexpr (kColumn == 0) {
      d = block.d();
      offset = block.offset();
    }
    if constexpr (constexpr std::size_t kFirst = kColumn / kGroup; kColumn % (4 * kGroup) == 0) {
      const Ints even = widen_bytes<0>(block.template scales<kFirst>());
      const Ints odd = widen_bytes<1>(block.template scales<kFirst>());
      scales[kFirst] = Dot::template scale_from<0>(even);
      scales[kFirst + 1] = Dot::template scale_from<0>(odd);
      scales[kFirst + 2] = Dot::template scale_from<1>(even);
      scales[kFirst + 3] = Dot::template scale_from<1>(odd);
      mins[kFirst / 2] = widen_bytes<0>(block.template mins<kFirst>());
      mins[kFirst / 2 + 1] = widen_bytes<1>(block.template mins<kFirst>());
    }
    codes[kColumn / 4] = block.template codes<kColumn>();
  }

  template <std::size_t kRows>
  HWY_INLINE void add_step(std::size_t step, const Input* inputs, Ints (&products)[kRows]) const {
    Dot::template add_bytes<kStep / 4, kTop, sizeof(Input)>(
        &codes[step * kStep / 4], &inputs->codes[step * kStep], scales[step], products);
  }

  template <std::size_t kRows>
  HWY_INLINE void finish(const Input* inputs, const Ints (&products)[kRows],
                         Floats (&totals)[kRows]) const {
    const std::int16_t* group_sums =
        kGroup == 16 ? inputs->sums_of_16.data() : inputs->sums_of_32.data();
    Ints min_products[kRows];
    clear(min_products);
    Dot::template add_pairs<kGroups / 2, sizeof(Input)>(mins, group_sums, min_products);
#pragma GCC unroll 8
    for (std::size_t row = 0; row < kRows; ++row) {
      const Floats shift = hn::Mul(offset, hn::ConvertTo(kFloat, min_products[row]));
      const Floats sum = exact::fma(d, hn::ConvertTo(kFloat, products[row]), shift);
      totals[row] = exact::fma(sum, hn::Set(kFloat, inputs[row].scale), totals[row]);
    }
  }

  Ints codes[kColumns / 4];
  Ints scales[kGroups];
  Ints mins[kGroups / 2];
  Floats d;
  Floats offset;
};

template <class Dot>
struct TableWeights {
  using Input = PairedBlock;
  static constexpr std::size_t kColumns = kBlock;
  static constexpr std::size_t kStep = 4;

  HWY_INLINE TableWeights() {}

  template <std::size_t kColumn, class Block>
  HWY_INLINE void unpack(const Block& block) {
    const Ints bytes = block.template codes<kColumn>();
    codes[kColumn % kColumns / 2] = widen_bytes<0>(bytes);
    codes[kColumn % kColumns / 2 + 1] = widen_bytes<1>(bytes);
    if constexpr (kColumn % kColumns == 0) {
      scale = block.template whole_scale<kColumn / kColumns>();
    }
  }

  template <std::size_t kRows>
  HWY_INLINE void add_step(std::size_t step, const Input* inputs, Ints (&products)[kRows]) const {
    Dot::template add_pairs<kStep / 2, sizeof(Input)>(&codes[step * kStep / 2],
                                                      &inputs->codes[step * kStep], products);
  }

  template <std::size_t kRows>
  HWY_INLINE void finish(const Input* /*inputs*/, const Ints (&products)[kRows],
                         Floats (&totals)[kRows]) const {
#pragma GCC unroll 8
    for (std::size_t row = 0; row < kRows; ++row) {
      totals[row] = exact::fma(hn::ConvertTo(kFloat, products[row]), scale, totals[row]);
    }
  }

  Ints codes[kColumns / 2];
  Floats scale;
};

// NOLINTEND(modernize-use-equals-default)

template <std::size_t kIndex, class Dot>
constexpr auto unpacked_form() {
  constexpr Format kFormat = kFormats[kIndex];
  constexpr int kTop = (1 << kFormat.code(0).bits()) - 1;
  if constexpr (kFormat.encoding == Encoding::table) {
    static_assert(kFormat.group == kBlock && kFormat.code_zero == 0 && !kFormat.dmin_at);
    return std::type_identity<TableWeights<Dot>>();
  } else if constexpr (kFormat.columns == kBlock) {
    static_assert(kFormat.scale(0).bits() == 0 && kFormat.min(0).bits() == 0);
    return std::type_identity<NarrowWeights<kTop, Dot>>();
  } else {
    static_assert(kFormat.columns == kSuperBlock);
    return std::type_identity<NarrowSuperWeights<kTop, kFormat.group, Dot>>();
  }
}

// The form for kFormats[kIndex].
template <std::size_t kIndex, class Dot>
using Unpacked = decltype(unpacked_form<kIndex, Dot>())::type;

}  // namespace nextok::runtime::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
