#pragma once

// Compiles a simd/kernels.cpp once for each SIMD target, and picks the one to run. Such a file is:
//
//   #define HWY_TARGET_INCLUDE "layer/simd/kernels.cpp"
//   #include "base/simd_dispatch.h"  // Before any Highway header.
//   #include "layer/simd/something-inl.h"
//
//   namespace nextok::layer::HWY_NAMESPACE {
//   void add_kernels(std::string_view target, std::vector<Kernels>& tables) {
//     tables.push_back({.name = target, .something = something});
//   }
//   }
//
//   #if HWY_ONCE
//   NEXTOK_DEFINE_DISPATCH(nextok::layer)
//   #endif
//
// Highway's own dispatch is not used: forcing a target there would force it on every other user of
// Highway in the process.

#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLED_TARGETS \
  (~(HWY_SCALAR | HWY_EMU128 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_NEON))

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/error.h"

// Defines supported_kernels() and active_kernels(), which the layer's kernels.h declares.
#define NEXTOK_DEFINE_DISPATCH(layer)                                                              \
  namespace layer {                                                                                \
  const std::vector<Kernels>& supported_kernels() {                                                \
    static const auto tables = base::supported_tables<Kernels>(                                    \
        {HWY_CHOOSE_AVX3(add_kernels), HWY_CHOOSE_AVX2(add_kernels), HWY_CHOOSE_SSE4(add_kernels), \
         HWY_CHOOSE_NEON(add_kernels), HWY_CHOOSE_FALLBACK(add_kernels)});                         \
    return tables;                                                                                 \
  }                                                                                                \
  const Kernels& active_kernels() {                                                                \
    static const Kernels& table = base::chosen_table(supported_kernels());                         \
    return table;                                                                                  \
  }                                                                                                \
  }

namespace nextok::base {

struct SimdTarget {
  std::string_view name;
  std::int64_t highway_bit;  // 0 for the target that runs anywhere.
};

// Best first, and in the order of the list in NEXTOK_DEFINE_DISPATCH.
inline constexpr std::array<SimdTarget, 5> kSimdTargets = {{{"avx512", HWY_AVX3},
                                                            {"avx2", HWY_AVX2},
                                                            {"sse4", HWY_SSE4},
                                                            {"neon", HWY_NEON},
                                                            {"scalar", 0}}};

// Appends one target's kernel tables, best first. It is null for a target that was not compiled.
template <class Table>
using AddKernels = void (*)(std::string_view target, std::vector<Table>& tables);

// The kernel tables that this CPU can run, best first.
template <class Table>
std::vector<Table> supported_tables(const std::array<AddKernels<Table>, kSimdTargets.size()>& add) {
  const std::int64_t supported = hwy::SupportedTargets();
  std::vector<Table> tables;
  for (std::size_t i = 0; i < add.size(); ++i) {
    const SimdTarget& target = kSimdTargets[i];
    if (add[i] != nullptr && (supported & target.highway_bit) == target.highway_bit) {
      add[i](target.name, tables);
    }
  }
  return tables;
}

// The table that NEXTOK_SIMD names, or else the best.
template <class Table>
const Table& chosen_table(const std::vector<Table>& tables) {
  const char* variable = std::getenv("NEXTOK_SIMD");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view forced = variable == nullptr ? "" : variable;
  std::string names;
  for (const Table& table : tables) {
    if (forced.empty() || table.name == forced) {
      return table;
    }
    names += (names.empty() ? "" : ", ") + std::string(table.name);
  }
  const bool known = std::ranges::count(kSimdTargets, forced, &SimdTarget::name) != 0;
  throw InputError("NEXTOK_SIMD is '" + std::string(forced) + "', which " +
                   (known ? "this CPU lacks" : "names no kernel") + "; choose from " + names);
}

}  // namespace nextok::base

// Includes the file that HWY_TARGET_INCLUDE names again, once for each target but the last.
#include <hwy/foreach_target.h>
