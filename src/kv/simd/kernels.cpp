#include "kv/simd/kernels.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kv/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kv/simd/attend-inl.h"
#include "kv/simd/quantise-inl.h"

namespace nextok::kv::HWY_NAMESPACE {
namespace {

Kernels make_kernels() {
  return {.name = {},
          .find_misfit = find_misfit,
          .narrow = narrow,
          .rotate = rotate,
          .quantise = quantise,
          .attend = {attend_span<Type::f32>, attend_span<Type::f16>, attend_span<Type::bf16>,
                     attend_span<Type::affine8>, attend_span<Type::affine4>}};
}

}  // namespace
}  // namespace nextok::kv::HWY_NAMESPACE

#if HWY_ONCE
namespace nextok::kv {

const std::vector<Kernels>& supported_kernels() {
  static const auto tables = base::supported_tables<Kernels>(NEXTOK_FOR_EACH_TARGET(make_kernels));
  return tables;
}

const Kernels& active_kernels() {
  static const Kernels& table = base::chosen_table(supported_kernels());
  return table;
}

}  // namespace nextok::kv
#endif
