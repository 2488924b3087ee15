#include "runtime/native/simd/kernels.h"

#include <utility>

#include "runtime/native/elementary.h"

#define HWY_TARGET_INCLUDE "runtime/native/simd/kernels.cpp"
#include "base/simd_dispatch.h"
#include "runtime/native/simd/delta_rule-inl.h"
#include "runtime/native/simd/multiply_blocks-inl.h"
#include "runtime/native/simd/multiply_plain-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::runtime::native::HWY_NAMESPACE {
namespace {

// These are scalar code, which the compiler vectorises for the target.

template <class Block>
HWY_FLATTEN float convert(const float* row, std::size_t blocks, Block* out, std::size_t stride) {
  return convert_row(row, blocks, out, stride);
}

template <float (*kActivate)(float)>
HWY_INLINE void gate_with(float* HWY_RESTRICT gates, const float* HWY_RESTRICT values,
                          std::size_t count) {
  for (std::size_t column = 0; column < count; ++column) {
    gates[column] = kActivate(gates[column]) * values[column];
  }
}

HWY_FLATTEN void gate_row(Activation activation, std::span<float> gates, const float* values) {
  switch (activation) {
    case Activation::silu:
      gate_with<silu>(gates.data(), values, gates.size());
      break;
    case Activation::gelu:
      gate_with<gelu>(gates.data(), values, gates.size());
      break;
    case Activation::sigmoid:
      gate_with<sigmoid>(gates.data(), values, gates.size());
      break;
  }
}

HWY_FLATTEN void silu_row(std::span<float> row) {
  for (float& value : row) {
    value = silu(value);
  }
}

HWY_FLATTEN void soft_cap_row(std::span<float> row, float cap) {
  for (float& value : row) {
    value = soft_cap(value, cap);
  }
}

HWY_FLATTEN void convolve_row(std::span<const float* const> inputs, const float* weights,
                              std::span<float> out) {
  float* HWY_RESTRICT sums = out.data();
  std::ranges::fill(out, 0.0F);
  for (const float* input : inputs) {
    for (std::size_t channel = 0; channel < out.size(); ++channel) {
      sums[channel] += input[channel] * weights[channel];
    }
    weights += out.size();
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
          .gate = gate_row,
          .silu = silu_row,
          .soft_cap = soft_cap_row,
          .convolve = convolve_row,
          .delta_rule = delta::update};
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
