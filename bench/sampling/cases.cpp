#include "bench/sampling/cases.h"

#include <array>
#include <utility>

#include "nextok/sampling.h"

namespace nextok::bench {

std::vector<SamplerCase> common_cases() {
  const SamplingSettings top_k = {.temperature = 0.8, .top_k = 40, .top_p = 0.95, .min_p = 0.05};
  const SamplingSettings penalties = {.temperature = 0.7,
                                      .top_k = 20,
                                      .top_p = 0.8,
                                      .repetition_penalty = 1.1,
                                      .presence_penalty = 1.5};
  return {{.name = "greedy", .settings = {}},
          {.name = "top_k", .settings = top_k},
          {.name = "penalties", .settings = penalties, .has_reply = true},
          {.name = "min_p", .settings = {.temperature = 1, .min_p = 0.05}},
          {.name = "top_p", .settings = {.temperature = 1, .top_p = 0.95}},
          {.name = "temperature", .settings = {.temperature = 1}},
          {.name = "logprobs", .settings = top_k, .alternatives = 20}};
}

std::vector<SamplerCase> advanced_cases() {
  const auto alone = std::to_array<std::pair<std::string_view, SamplerCase>>(
      {{"dry+top_k", {"dry", {.dry_multiplier = 0.8, .dry_sequence_breakers = {}}, true}},
       {"top_n_sigma+top_k", {"top_n_sigma", {.top_n_sigma = 1}}},
       {"typical_p+top_k", {"typical_p", {.typical_p = 0.9}}},
       {"xtc+top_k", {"xtc", {.xtc_probability = 1}}},
       {"dynatemp+top_k", {"dynatemp", {.dynatemp_range = 0.5}}}});
  std::vector<SamplerCase> cases;
  for (auto [name_with_top_k, test] : alone) {
    test.settings.temperature = 1;
    cases.push_back(test);
    test.name = name_with_top_k;
    test.settings.top_k = 40;
    cases.push_back(test);
  }
  return cases;
}

History history_for(const SamplerCase& test, const std::vector<float>& row) {
  History history(test.settings);
  const auto fill_to = [&](std::size_t size) {
    while (history.size() < size) {
      history.push(static_cast<Token>(history.size() * 2'654'435'761U % row.size()));
    }
  };
  if (test.has_reply) {
    for (const TokenLogprob& best : Sampler({.temperature = 1, .top_k = 8}).survivors(row)) {
      history.push(best.token);
    }
    fill_to(64);
  }
  if (test.settings.dry_multiplier > 0) {
    fill_to(1020);
    for (std::size_t i = 0; i < 4; ++i) {
      history.push(history.tokens()[i]);
    }
  }
  return history;
}

}  // namespace nextok::bench
