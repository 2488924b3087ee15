#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/rows.h"
#include "bench/timing.h"
#include "nextok/sampling/history.h"
#include "nextok/sampling/settings.h"

namespace nextok::bench {

struct SamplerCase {
  std::string_view name;
  SamplingSettings settings;
  bool has_reply = false;
  std::size_t alternatives = 0;
};

std::vector<SamplerCase> sampler_cases();

// 64 tokens: the row's best eight, and others from all over the vocabulary.
History reply_for(const SamplingSettings& settings, const std::vector<float>& row);

// Microseconds a pick. All are medians but for the two that say otherwise.
struct SamplerTiming {
  std::string name;
  std::string rows;
  std::size_t vocabulary = 0;
  double nextok = 0;
  double nextok_mean = 0;
  double nextok_p99 = 0;
  double floor = 0;
  std::optional<double> llama = {};
};

// Every case of docs/benchmarks.md on every set of rows.
std::vector<SamplerTiming> time_sampler(std::span<const RowSet> sets, const Progress& progress);

}  // namespace nextok::bench
