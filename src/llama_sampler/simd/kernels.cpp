#include "llama_sampler/simd/kernels.h"

#define HWY_TARGET_INCLUDE "llama_sampler/simd/kernels.cpp"
#include "base/simd_dispatch.h"
#include "llama_sampler/simd/copy-inl.h"

namespace nextok::llama::HWY_NAMESPACE {
namespace {

void add_kernels(std::string_view target, std::vector<Kernels>& tables) {
  tables.push_back({.name = target, .copy_ordered = copy_ordered});
}

}  // namespace
}  // namespace nextok::llama::HWY_NAMESPACE

#if HWY_ONCE
NEXTOK_DEFINE_DISPATCH(nextok::llama)
#endif
