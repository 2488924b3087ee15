#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "nextok/sampling.h"
#include "sampling/picker.h"
#include "sampling/random_case.h"
#include "support/expect_error.h"

namespace nextok::logprobs_test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The softmax of the best `kept` logits at a temperature, in doubles.
Logprobs expected_logprobs(const std::vector<float>& row, std::size_t kept, double temperature,
                           Token token) {
  std::vector<TokenLogprob> all;
  for (std::size_t id = 0; id < row.size(); ++id) {
    if (row[id] != -kInfinity) {
      all.push_back({static_cast<Token>(id), row[id] / temperature});
    }
  }
  std::ranges::sort(all, std::greater(),
                    [](const TokenLogprob& each) { return std::pair(each.logprob, -each.token); });
  all.resize(std::min(kept, all.size()));
  const double best = all.front().logprob;
  double mass = 0;
  for (const TokenLogprob& each : all) {
    mass += std::exp(each.logprob - best);
  }
  Logprobs result = {.margin = all.size() > 1 ? best - all[1].logprob : double{kInfinity}};
  for (TokenLogprob& each : all) {
    each.logprob = each.logprob - best - std::log(mass);
    result.entropy -= std::exp(each.logprob) * each.logprob;
    result.logprob = each.token == token ? each.logprob : result.logprob;
  }
  all.resize(std::min<std::size_t>(20, all.size()));
  result.top = all;
  return result;
}

void expect_close(const Logprobs& actual, const Logprobs& expected) {
  EXPECT_NEAR(actual.logprob, expected.logprob, 1e-5);
  EXPECT_NEAR(actual.entropy, expected.entropy, 1e-5);
  EXPECT_FLOAT_EQ(static_cast<float>(actual.margin), static_cast<float>(expected.margin));
  ASSERT_EQ(actual.top.size(), expected.top.size());
  for (std::size_t i = 0; i < actual.top.size(); ++i) {
    EXPECT_EQ(actual.top[i].token, expected.top[i].token);
    EXPECT_NEAR(actual.top[i].logprob, expected.top[i].logprob, 1e-5);
  }
}

TEST(Logprobs, AreWithinTheirToleranceOnEveryKernel) {
  test::Random random(5);
  for (const std::size_t size : {1U, 2U, 19U, 129U, 5000U, 151'936U}) {
    for (std::size_t shape = 0; shape < static_cast<std::size_t>(test::Shape::extreme); ++shape) {
      const std::vector<float> row =
          test::random_row(random, static_cast<test::Shape>(shape), size);
      const sampling::Chain chain({.temperature = 0.5, .top_k = random.one_of({0, 40}), .seed = 1});
      const sampling::Pick pick = {.chain = &chain, .logits = row, .rng = {1}};
      const Token token = sampling::pick_token(sampling::active_kernels(), pick);
      const Logprobs expected_raw = expected_logprobs(row, size, 1, token);
      const Logprobs expected_policy =
          expected_logprobs(row, chain.top_k == 0 ? size : 40, 0.5, token);
      for (const sampling::Kernels& kernels : sampling::supported_kernels()) {
        SCOPED_TRACE(testing::Message()
                     << kernels.name << ", size " << size << ", shape " << shape);
        Logprobs raw;
        Logprobs policy;
        EXPECT_EQ(sampling::pick_token(kernels, pick, {&raw, &policy, 20}), token);
        expect_close(raw, expected_raw);
        expect_close(policy, expected_policy);
      }
    }
  }
}

// The errors of equal scores cannot cancel. This tail goes from much of the mass to none of it.
TEST(Logprobs, AreWithinTheirToleranceWhateverTheTailWeighs) {
  const sampling::Chain chain({});
  for (const float best : {0.0F, 23.7F, -68.0F, 69.0F, 500.0F}) {
    for (int step = 0; step < 60; ++step) {
      std::vector<float> row(step % 3 == 0 ? 49'152 : 6000,
                             best - 9.022F - 0.13F * static_cast<float>(step));
      row[300] = best;
      const Logprobs expected = expected_logprobs(row, row.size(), 1, 300);
      for (const sampling::Kernels& kernels : sampling::supported_kernels()) {
        SCOPED_TRACE(testing::Message() << kernels.name << ", " << best << " over " << row[0]);
        Logprobs raw;
        sampling::pick_token(kernels, {.chain = &chain, .logits = row}, {&raw, nullptr, 20});
        expect_close(raw, expected);
      }
    }
  }
}

TEST(Logprobs, RawOnesIgnoreTheChainAndThePolicyFollowsIt) {
  const std::vector<float> row = {0, std::log(3.0F), -kInfinity};
  Logprobs raw;
  Logprobs policy;
  EXPECT_EQ(Sampler({.banned_tokens = {1}}).pick(row, {}, {&raw, &policy, 5}), 0);
  EXPECT_NEAR(raw.logprob, std::log(0.25), 1e-6);
  ASSERT_EQ(raw.top.size(), 2U);
  EXPECT_EQ(raw.top[0].token, 1);
  EXPECT_NEAR(policy.logprob, 0, 1e-9);
  EXPECT_NEAR(policy.entropy, 0, 1e-9);
  EXPECT_EQ(policy.margin, kInfinity);
  EXPECT_EQ(policy.top.size(), 1U);
}

TEST(Logprobs, ScoresAndWeightsAgreeWithTheSurvivors) {
  test::Random random(6);
  const std::vector<float> row = test::random_row(random, test::Shape::flat, 3000);
  for (const std::int64_t top_k : {0, 40}) {
    const Sampler sampler({.temperature = 0.7, .top_k = top_k, .top_p = 0.95});
    const std::vector<TokenLogprob> survivors = sampler.survivors(row);
    const std::vector<TokenWeight> weights = sampler.weights(row);
    ASSERT_EQ(weights.size(), survivors.size());
    EXPECT_EQ(weights.back().token, survivors.back().token);
    EXPECT_NEAR(std::log(static_cast<double>(weights.back().weight) * 0x1p-44),
                survivors.back().logprob - survivors.front().logprob, 1e-5);

    Logprobs policy;
    float best = 0;
    sampler.score(survivors.back().token, row, {}, {.policy = &policy, .best_logit = &best});
    EXPECT_EQ(policy.logprob, survivors.back().logprob);
    EXPECT_EQ(best, std::ranges::max(row));
    sampler.score(static_cast<Token>(std::ranges::min_element(row) - row.begin()), row, {},
                  {.policy = &policy});
    EXPECT_EQ(policy.logprob, -kInfinity);
  }
}

TEST(Logprobs, AnyTokenCanBeScored) {
  const std::vector<float> row = {0, -500, -kInfinity};
  Logprobs out;
  raw_logprobs(row, 1, 0, out);
  EXPECT_NEAR(out.logprob, -500, 1e-5);
  EXPECT_TRUE(out.top.empty());
  raw_logprobs(row, 2, 0, out);
  EXPECT_EQ(out.logprob, -kInfinity);
  EXPECT_TRUE(
      test::throws<InputError>([&] { raw_logprobs(row, 3, 0, out); }, {"token 3", "3 tokens"}));
}

}  // namespace
}  // namespace nextok::logprobs_test
