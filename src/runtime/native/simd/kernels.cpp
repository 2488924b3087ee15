#include "runtime/native/simd/kernels.h"

#include <utility>

#include "runtime/native/elementary.h"

#define HWY_TARGET_INCLUDE "runtime/native/simd/kernels.cpp"
#include "base/simd_dispatch.h"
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
Kernels kernels_with(std::string_view target, std::string_view extension,
                     std::index_sequence<kIndex...> /*formats*/) {
  return {.name = target,
          .extension = extension,
          .lanes = kLanes,
          .convert = {convert<FloatBlock>, convert<WideBlock>, convert<PairedBlock>,
                      convert<NarrowBlock>, convert<NarrowSuperBlock>},
          .multiply = {kernel_for<kIndex, Dot>()...},
          .swiglu = swiglu};
}

void add_kernels(std::string_view target, std::vector<Kernels>& tables) {
  constexpr auto kEachFormat = std::make_index_sequence<kFormats.size()>();
  if (const std::string_view extension = dot_extension(target); !extension.empty()) {
    tables.push_back(kernels_with<ExtendedDot>(target, extension, kEachFormat));
  }
  tables.push_back(kernels_with<PlainDot>(target, {}, kEachFormat));
}

}  // namespace
}  // namespace nextok::runtime::native::HWY_NAMESPACE

#if HWY_ONCE
NEXTOK_DEFINE_DISPATCH(nextok::runtime::native)
#endif
