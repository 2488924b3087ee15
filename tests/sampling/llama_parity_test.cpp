// Survivors and their probabilities, against llama.cpp's own chain.

#include <gtest/gtest.h>
#include <llama-cpp.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "nextok/sampling.h"
#include "sampling/more_cases.h"

// What llama.cpp's own tests use to give DRY its breakers as tokens. No installed header has it.
llama_sampler* llama_sampler_init_dry_testing(std::int32_t context, float multiplier, float base,
                                              std::int32_t allowed_length, std::int32_t last_n,
                                              const nextok::TokenSequences& breakers);

namespace nextok {
namespace {

std::vector<llama_token_data> llama_survivors(const std::vector<float>& row, const Sampler& sampler,
                                              std::span<const Token> history) {
  const SamplingSettings& settings = sampler.settings();
  const llama_sampler_ptr chain(llama_sampler_chain_init(llama_sampler_chain_default_params()));
  const auto add = [&](llama_sampler* stage) { llama_sampler_chain_add(chain.get(), stage); };
  std::vector<llama_logit_bias> biases;
  biases.reserve(settings.logit_bias.size());
  for (const auto& [token, bias] : settings.logit_bias) {
    biases.push_back({token, static_cast<float>(bias)});
  }
  add(llama_sampler_init_logit_bias(static_cast<int>(row.size()), static_cast<int>(biases.size()),
                                    biases.data()));
  add(llama_sampler_init_penalties(static_cast<int>(settings.repetition_window),
                                   static_cast<float>(settings.repetition_penalty),
                                   static_cast<float>(settings.frequency_penalty),
                                   static_cast<float>(settings.presence_penalty)));
  if (settings.dry_multiplier > 0) {
    add(llama_sampler_init_dry_testing(
        1000, static_cast<float>(settings.dry_multiplier), static_cast<float>(settings.dry_base),
        static_cast<int>(settings.dry_allowed_length),
        static_cast<int>(settings.dry_penalty_last_n), sampler.breakers()));
  }
  const auto add_temperature = [&](bool here) {
    if (here) {
      add(llama_sampler_init_temp_ext(static_cast<float>(settings.temperature),
                                      static_cast<float>(settings.dynatemp_range),
                                      static_cast<float>(settings.dynatemp_exponent)));
    }
  };
  add_temperature(settings.temperature_first);
  if (settings.top_n_sigma > 0) {
    add(llama_sampler_init_top_n_sigma(static_cast<float>(settings.top_n_sigma)));
    // It leaves what it drops in the list, at -inf. This takes those out, and no others.
    add(llama_sampler_init_min_p(1e-37F, 1));
  }
  add(llama_sampler_init_top_k(static_cast<int>(settings.top_k)));
  add(llama_sampler_init_typical(static_cast<float>(settings.typical_p), 1));
  add(llama_sampler_init_top_p(static_cast<float>(settings.top_p), 1));
  add(llama_sampler_init_min_p(static_cast<float>(settings.min_p), 1));
  add(llama_sampler_init_xtc(static_cast<float>(settings.xtc_probability),
                             static_cast<float>(settings.xtc_threshold), 1, 0));
  add_temperature(!settings.temperature_first);
  add(llama_sampler_init_dist(0));
  for (const Token token : history) {
    llama_sampler_accept(chain.get(), token);
  }

  std::vector<llama_token_data> candidates(row.size());
  for (std::size_t id = 0; id < row.size(); ++id) {
    candidates[id] = {.id = static_cast<llama_token>(id), .logit = row[id], .p = 0};
  }
  llama_token_data_array array = {candidates.data(), candidates.size(), -1, false};
  llama_sampler_apply(chain.get(), &array);
  std::vector<llama_token_data> survivors(array.data, array.data + array.size);
  std::erase_if(survivors, [](const llama_token_data& each) { return std::isinf(each.logit); });
  return survivors;
}

void expect_agreement(const std::vector<float>& row, const Sampler& sampler,
                      std::span<const Token> prompt, double tolerance) {
  const History history(sampler.settings(), prompt);
  const std::vector<TokenLogprob> ours = sampler.survivors(row, {.history = &history});
  const std::vector<llama_token_data> theirs = llama_survivors(row, sampler, prompt);
  ASSERT_EQ(ours.size(), theirs.size());
  std::vector<double> shares(row.size(), -1);
  for (const llama_token_data& candidate : theirs) {
    shares[static_cast<std::size_t>(candidate.id)] = candidate.p;
  }
  for (const auto& [token, logprob] : ours) {
    ASSERT_NEAR(shares[static_cast<std::size_t>(token)], std::exp(logprob),
                tolerance * std::exp(logprob) + 1e-35)
        << token;
  }
}

TEST(LlamaParity, SurvivorsAndProbabilitiesAgree) {
  test::Random random(21);
  for (int round = 0; round < 300; ++round) {
    SCOPED_TRACE(testing::Message() << "round " << round);
    const auto shape = random.one_of({test::Shape::peaked, test::Shape::neighbours});
    const std::vector<float> row = test::random_row(random, shape, 3000);
    const auto best = static_cast<Token>(std::ranges::max_element(row) - row.begin());
    const Sampler sampler({.temperature = random.one_of({0.6, 1.0, 1.4}),
                           .top_k = random.one_of({0, 1, 40, 200}),
                           .top_p = random.one_of({1.0, 0.5, 0.9}),
                           .min_p = random.one_of({0.0, 0.002, 0.1}),
                           .temperature_first = random.one_in(2),
                           .repetition_penalty = random.one_of({1.0, 1.2}),
                           .repetition_window = 32,
                           .presence_penalty = random.one_of({0.0, 0.8}),
                           .frequency_penalty = random.one_of({0.0, 0.3}),
                           .penalty_window = 32,
                           .penalize_prompt = true,
                           .logit_bias = {{(best + 1) % 3000, 9.5}, {best, -1.25}}});
    std::vector<Token> prompt(50);
    std::ranges::generate(
        prompt, [&] { return random.one_in(9) ? best : static_cast<Token>(random.below(3000)); });
    expect_agreement(row, sampler, prompt, 2e-5);
  }
}

TEST(LlamaParity, DryAgrees) {
  test::Random random(22);
  for (int round = 0; round < 500 && !HasFailure(); ++round) {
    SCOPED_TRACE(testing::Message() << "round " << round);
    const std::vector<float> row = test::random_row(random, test::Shape::flat, 300);
    const auto alphabet = test::best_tokens(row, random.one_of<std::size_t>({3, 8, 40}));
    TokenSequences breakers = {{alphabet.back(), alphabet.back(), alphabet.front()}};
    for (std::size_t count = random.below(3); count > 0; --count) {
      breakers.push_back(test::repetitive_tokens(random, alphabet, 1 + random.below(3)));
    }
    const Sampler sampler({.temperature = 1,
                           .repetition_penalty = random.one_of({1.0, 1.2}),
                           .dry_multiplier = random.one_of({0.3, 0.8}),
                           .dry_base = random.one_of({1.0, 1.1, 1.75}),
                           .dry_allowed_length = random.one_of({0, 1, 2, 4}),
                           .dry_penalty_last_n = random.one_of({-1, -1, 5, 40})},
                          breakers);
    expect_agreement(row, sampler, test::repetitive_tokens(random, alphabet, random.below(200)),
                     2e-5);
  }
}

// llama.cpp's entropy is a sum in f32, and an error in a temperature grows with a token's depth.
TEST(LlamaParity, SigmaTypicalXtcAndDynamicTemperatureAgree) {
  test::Random random(23);
  for (int round = 0; round < 1000 && !HasFailure(); ++round) {
    SCOPED_TRACE(testing::Message() << "round " << round);
    const auto shape = random.one_of({test::Shape::peaked, test::Shape::flat});
    const std::vector<float> row = test::random_row(random, shape, 600);
    const bool first = random.one_in(3);
    const Sampler sampler({.temperature = first ? 1.4 : random.one_of({0.0, 0.7, 1.0, 1.4}),
                           .top_k = random.one_of({0, 0, 40}),
                           .top_p = random.one_of({1.0, 1.0, 0.9}),
                           .min_p = random.one_of({0.0, 0.0, 0.02}),
                           .temperature_first = first,
                           .top_n_sigma = random.one_of({-1.0, -1.0, 1.0, 3.0}),
                           .typical_p = random.one_of({1.0, 1.0, 0.2, 0.9}),
                           .xtc_probability = random.one_of({0.0, 1.0}),
                           .xtc_threshold = random.one_of({0.01, 0.1}),
                           .dynatemp_range = random.one_of({0.0, 0.5}),
                           .dynatemp_exponent = random.one_of({0.5, 1.0, 2.0})});
    expect_agreement(row, sampler, {}, sampler.settings().dynatemp_range > 0 ? 1e-3 : 2e-5);
  }
}

}  // namespace
}  // namespace nextok
