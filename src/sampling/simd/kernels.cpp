#include "sampling/simd/kernels.h"

#define HWY_TARGET_INCLUDE "sampling/simd/kernels.cpp"
#include "base/simd_dispatch.h"
#include "sampling/simd/adjust-inl.h"
#include "sampling/simd/mass-inl.h"
#include "sampling/simd/noise-inl.h"
#include "sampling/simd/scan-inl.h"
#include "sampling/simd/select-inl.h"
#include "sampling/simd/totals-inl.h"
#include "sampling/simd/weigh-inl.h"

namespace nextok::sampling::HWY_NAMESPACE {
namespace {

void add_kernels(std::string_view target, std::vector<Kernels>& tables) {
  tables.push_back({.name = target,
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
                    .split = split,
                    .tail_moments = tail_moments,
                    .match_noise = match_noise});
}

}  // namespace
}  // namespace nextok::sampling::HWY_NAMESPACE

#if HWY_ONCE
NEXTOK_DEFINE_DISPATCH(nextok::sampling)
#endif
