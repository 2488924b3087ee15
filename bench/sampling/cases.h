#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "nextok/sampling/history.h"
#include "nextok/sampling/settings.h"

namespace nextok::bench {

struct SamplerCase {
  std::string_view name;
  SamplingSettings settings;
  bool has_reply = false;        // Whether the pick has earlier tokens to penalise.
  std::size_t alternatives = 0;  // How many top logprobs it reports.
};

// The settings that most requests use.
std::vector<SamplerCase> common_cases();

// DRY, top-n-sigma, typical, XTC and dynamic temperature: each alone, and then with top_k.
std::vector<SamplerCase> advanced_cases();

// The earlier tokens of a case's pick from `row`. A reply is the row's best eight tokens and 56
// others. For DRY it has 1,024 tokens, and ends as it began so that there is a repeat to find.
History history_for(const SamplerCase& test, const std::vector<float>& row);

}  // namespace nextok::bench
