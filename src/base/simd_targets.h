#pragma once

// Chooses which Highway targets are compiled, and which one runs. Include it before any Highway
// header. Highway's own dispatch is not used: forcing a target there would force it on every other
// user of Highway in the process.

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

// The per-target versions of a function that returns a table of kernels, in kSimdTargets' order.
#define NEXTOK_FOR_EACH_TARGET(function)                                            \
  {HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_SSE4(function), \
   HWY_CHOOSE_NEON(function), HWY_CHOOSE_FALLBACK(function)}

namespace nextok::base {

struct SimdTarget {
  std::string_view name;
  std::int64_t highway_bit;  // 0 for the target that runs anywhere.
};

// Best first.
inline constexpr std::array<SimdTarget, 5> kSimdTargets = {{{"avx512", HWY_AVX3},
                                                            {"avx2", HWY_AVX2},
                                                            {"sse4", HWY_SSE4},
                                                            {"neon", HWY_NEON},
                                                            {"scalar", 0}}};

template <class Table>
using TableMakers = std::array<Table (*)(), kSimdTargets.size()>;

// The kernel tables that this CPU can run, best first, each with its `name` set.
template <class Table>
std::vector<Table> supported_tables(const TableMakers<Table>& makers) {
  const std::int64_t supported = hwy::SupportedTargets();
  std::vector<Table> tables;
  for (std::size_t i = 0; i < makers.size(); ++i) {
    const SimdTarget& target = kSimdTargets[i];
    if (makers[i] != nullptr && (supported & target.highway_bit) == target.highway_bit) {
      tables.push_back(makers[i]());
      tables.back().name = target.name;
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
