#include "runtime/native/simd/kernels.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/native/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "runtime/native/simd/multiply-inl.h"
#include "runtime/native/simd/rows-inl.h"

namespace nextok::runtime::native::HWY_NAMESPACE {
namespace {

Kernels make_kernels() {
  return {.name = {}, .quantize = quantize, .multiply = multiply, .swiglu = swiglu};
}

}  // namespace
}  // namespace nextok::runtime::native::HWY_NAMESPACE

#if HWY_ONCE
namespace nextok::runtime::native {

const std::vector<Kernels>& supported_kernels() {
  static const auto tables = base::supported_tables<Kernels>(NEXTOK_FOR_EACH_TARGET(make_kernels));
  return tables;
}

const Kernels& active_kernels() {
  static const Kernels& table = base::chosen_table(supported_kernels());
  return table;
}

}  // namespace nextok::runtime::native
#endif
