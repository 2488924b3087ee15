#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "bench/kv/quality.h"
#include "runtime/runtime.h"

namespace nextok::bench {

// The text is cut into windows. Each token but the first is predicted once, from the tokens before
// it in its window.
struct ScoredText {
  std::vector<Token> tokens;  // At least two.
  std::size_t window = 0;
  std::optional<Token> bos;  // Takes the place of each window's first token.
};

// Medians, for one layer.
struct ForkCost {
  double fork_us = 0;  // A fork, and then one token appended on each side.
  double copy_us = 0;  // Allocating as many bytes as the pages have, and copying them.
};

struct CacheCost {
  std::string runtime;
  std::string kv;
  double bytes_per_token = 0;
  Quality quality;                                  // Against f16 on the same runtime.
  std::optional<double> prefill_tokens_per_second;  // With logits for every token.
  std::optional<double> decode_tokens_per_second;   // At the end of the first window.
  std::optional<ForkCost> fork;
};

struct CacheCosts {
  std::vector<CacheCost> types;
  std::vector<std::string> left_out;  // What could not be measured, and why.
};

// Measures every cache type on the CPU. Only the options threads, cancel and runtime are used, and
// the runtime "auto" means both runtimes.
CacheCosts compare_caches(const std::filesystem::path& gguf, const runtime::Options& options,
                          const ScoredText& text);

}  // namespace nextok::bench
