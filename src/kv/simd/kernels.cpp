#include "kv/simd/kernels.h"

#define HWY_TARGET_INCLUDE "kv/simd/kernels.cpp"
#include "base/simd_dispatch.h"
#include "kv/simd/attend-inl.h"
#include "kv/simd/quantise-inl.h"

namespace nextok::kv::HWY_NAMESPACE {
namespace {

void add_kernels(std::string_view target, std::vector<Kernels>& tables) {
  tables.push_back(
      {.name = target,
       .find_out_of_range = find_out_of_range,
       .narrow = narrow,
       .rotate = rotate,
       .quantise = quantise,
       .attend = {attend_span<Type::f32>, attend_span<Type::f16>, attend_span<Type::bf16>,
                  attend_span<Type::affine8>, attend_span<Type::affine4>}});
}

}  // namespace
}  // namespace nextok::kv::HWY_NAMESPACE

#if HWY_ONCE
NEXTOK_DEFINE_DISPATCH(nextok::kv)
#endif
