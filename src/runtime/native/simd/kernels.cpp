#include "runtime/native/simd/kernels.h"

#include <utility>

#include "base/simd_targets.h"
#include "runtime/native/elementary.h"
#include "runtime/native/simd/dot_extension.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/native/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "runtime/native/simd/multiply_blocks-inl.h"
#include "runtime/native/simd/multiply_plain-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {
namespace {

// These two are scalar code, which the compiler vectorises for the target.

template <class Block>
HWY_FLATTEN float convert(const float* row, std::size_t blocks, Block* out, std::size_t stride) {
  return convert_row(row, blocks, out, stride);
}

HWY_FLATTEN void swiglu(float* HWY_RESTRICT gate, const float* HWY_RESTRICT up,
                        std::size_t blocks) {
  for (std::size_t column = 0; column < blocks * kBlock; ++column) {
    gate[column] = silu(gate[column]) * up[column];
  }
}

}  // namespace
}  // namespace nextok::runtime::native::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace nextok::runtime::native::HWY_NAMESPACE {
namespace {

template <std::size_t kIndex, class Dot>
constexpr Multiply kernel_for() {
  if constexpr (kFormats[kIndex].is_plain()) {
    return multiply_plain<kFormats[kIndex].encoding>;
  } else {
    return multiply_blocks<kIndex, Dot>;
  }
}

template <class Dot, std::size_t... kIndex>
Kernels kernels_with(std::index_sequence<kIndex...> /*formats*/) {
  return {.lanes = kLanes,
          .convert = {convert<FloatBlock>, convert<WideBlock>, convert<PairedBlock>,
                      convert<NarrowBlock>, convert<NarrowSuperBlock>},
          .multiply = {kernel_for<kIndex, Dot>()...},
          .swiglu = swiglu};
}

Kernels plain_kernels() {
  return kernels_with<PlainDot>(std::make_index_sequence<kFormats.size()>());
}

Kernels extended_kernels() {
  return kernels_with<ExtendedDot>(std::make_index_sequence<kFormats.size()>());
}

}  // namespace
}  // namespace nextok::runtime::native::HWY_NAMESPACE

#if HWY_ONCE
namespace nextok::runtime::native {

const std::vector<Kernels>& supported_kernels() {
  static const auto tables = [] {
    const auto plain = base::supported_tables<Kernels>(NEXTOK_FOR_EACH_TARGET(plain_kernels));
    auto extended = base::supported_tables<Kernels>(NEXTOK_FOR_EACH_TARGET(extended_kernels));
    std::vector<Kernels> all;
    for (std::size_t target = 0; target < plain.size(); ++target) {
      extended[target].extension = dot_extension(plain[target].name);
      if (!extended[target].extension.empty()) {
        all.push_back(extended[target]);
      }
      all.push_back(plain[target]);
    }
    return all;
  }();
  return tables;
}

const Kernels& active_kernels() {
  static const Kernels& table = base::chosen_table(supported_kernels());
  return table;
}

}  // namespace nextok::runtime::native
#endif
