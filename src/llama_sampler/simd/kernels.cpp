#include "llama_sampler/simd/kernels.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "llama_sampler/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "llama_sampler/simd/copy-inl.h"

namespace nextok::llama::HWY_NAMESPACE {
namespace {

Kernels make_kernels() { return {.name = {}, .copy_ordered = copy_ordered}; }

}  // namespace
}  // namespace nextok::llama::HWY_NAMESPACE

#if HWY_ONCE
namespace nextok::llama {

const std::vector<Kernels>& supported_kernels() {
  static const auto tables = base::supported_tables<Kernels>(NEXTOK_FOR_EACH_TARGET(make_kernels));
  return tables;
}

const Kernels& active_kernels() {
  static const Kernels& table = base::chosen_table(supported_kernels());
  return table;
}

}  // namespace nextok::llama
#endif
