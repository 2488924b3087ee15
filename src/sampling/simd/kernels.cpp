#include "sampling/simd/kernels.h"

#include "base/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sampling/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "sampling/simd/adjust-inl.h"
#include "sampling/simd/mass-inl.h"
#include "sampling/simd/noise-inl.h"
#include "sampling/simd/scan-inl.h"
#include "sampling/simd/select-inl.h"
#include "sampling/simd/totals-inl.h"
#include "sampling/simd/weigh-inl.h"

namespace nextok::sampling::HWY_NAMESPACE {
namespace {

Kernels make_kernels() {
  return {.name = {},
          .scan = scan,
          .widen = widen_row,
          .max = max_score,
          .count_at_least = count_at_least,
          .match = match,
          .apply_mask = apply_mask,
          .apply_bias = apply_bias,
          .apply_penalties = apply_penalties,
          .apply_floor = apply_floor,
          .sort_few = sort_few,
          .running_sums = running_sums,
          .add_to_bins = add_to_bins,
          .add_to_totals = add_to_totals,
          .add_gaps = add_gaps,
          .rough_mass = rough_mass,
          .moments = moments,
          .match_noise = match_noise};
}

}  // namespace
}  // namespace nextok::sampling::HWY_NAMESPACE

#if HWY_ONCE
namespace nextok::sampling {

const std::vector<Kernels>& supported_kernels() {
  static const auto tables = base::supported_tables<Kernels>(NEXTOK_FOR_EACH_TARGET(make_kernels));
  return tables;
}

const Kernels& active_kernels() {
  static const Kernels& table = base::chosen_table(supported_kernels());
  return table;
}

}  // namespace nextok::sampling
#endif
