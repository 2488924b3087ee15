#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "bench/timing.h"
#include "runtime/runtime.h"

namespace nextok::bench {

// One shape of step.
struct StepTiming {
  std::string name;
  std::size_t sequences = 1;
  std::size_t tokens = 1;   // For each sequence.
  std::size_t depth = 0;    // The tokens that each holds before the step.
  double milliseconds = 0;  // The median.
  std::size_t cache_bytes = 0;

  [[nodiscard]] double tokens_per_second() const {
    return 1000 * static_cast<double>(sequences * tokens) / milliseconds;
  }
};

struct RuntimeTimings {
  std::string runtime;  // Its summary.
  std::vector<StepTiming> steps;
};

// Times forward passes alone, with no sampling. It sets the options' context and sequences itself.
RuntimeTimings time_runtime(const std::filesystem::path& gguf, const runtime::Options& options,
                            std::size_t long_depth, const Progress& progress);

}  // namespace nextok::bench
