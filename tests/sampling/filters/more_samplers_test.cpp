// DRY, top_n_sigma, typical_p, XTC and dynamic temperature.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "sampling/more_cases.h"
#include "sampling/penalties/history.h"
#include "sampling/picker.h"
#include "sampling/reference.h"
#include "support/expect_error.h"

namespace nextok::sampling::more_samplers_test {
namespace {

using Tokens = std::vector<Token>;
using Row = std::vector<float>;

void expect_weights(const Kernels& kernels, const Pick& pick,
                    const reference::Distribution& expected) {
  const std::vector<TokenWeight> actual = list_weights(kernels, pick);
  ASSERT_EQ(actual.size(), expected.survivors.size()) << kernels.name;
  const float temperature = expected.temperature == 0 ? 1 : expected.temperature;
  const float best = expected.survivors.front().score;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto [token, score] = expected.survivors[i];
    ASSERT_EQ(actual[i].token, token) << kernels.name << " at " << i;
    ASSERT_EQ(actual[i].weight, weight_of(exponent_of(score, best, temperature))) << kernels.name;
  }
}

void check_case(std::uint64_t seed, std::size_t size) {
  SCOPED_TRACE(testing::Message() << "case " << seed << " of size " << size);
  const test::MoreCase input(seed, size);
  const Chain chain(input.settings, std::make_shared<sampling::BreakerTable>(input.breakers));
  TokenCounts counts(chain.windows, input.prompt);
  Tokens tokens = input.prompt;
  for (const Token token : input.reply) {
    tokens.push_back(token);
    counts.add_last(tokens);
  }
  Pick pick = {.chain = &chain,
               .logits = input.logits(),
               .mask = input.mask,
               .counts = &counts.pages(),
               .history = tokens};
  Logprobs policy;
  for (std::uint32_t position = 0; position < 2; ++position) {
    pick.rng = {.seed = chain.seed, .position = position};
    reference::Distribution expected;
    try {
      expected = reference::distribution(chain, pick.logits, pick.mask, input.prompt, input.reply,
                                         pick.rng);
    } catch (const LogitsError&) {
      EXPECT_THROW(pick_token(active_kernels(), pick), LogitsError);
      return;
    }
    const Token token = reference::draw(chain, expected.survivors, pick.rng, expected.temperature);
    for (const Kernels& kernels : supported_kernels()) {
      ASSERT_EQ(pick_token(kernels, pick), token) << kernels.name;
      if (position == 0) {
        ASSERT_EQ(pick_token(kernels, pick, {.policy = &policy}), token) << kernels.name;
        ASSERT_TRUE(std::isfinite(policy.logprob)) << kernels.name;
        expect_weights(kernels, pick, expected);
      }
    }
  }
}

TEST(MoreSamplers, EveryKernelGivesTheReferenceOnSmallRows) {
  for (std::uint64_t seed = 0; seed < 4000 && !HasFailure(); ++seed) {
    check_case(seed, 1 + seed / 10);
  }
}

TEST(MoreSamplers, EveryKernelGivesTheReferenceOnLargeRows) {
  for (std::uint64_t seed = 10'000; seed < 10'600 && !HasFailure(); ++seed) {
    check_case(seed, seed % 60 == 0 ? 151'936 : 1000 + seed * 7919 % 9000);
  }
}

Tokens kept(const SamplingSettings& settings, const Row& row) {
  Tokens tokens;
  for (const TokenLogprob& each : Sampler(settings).survivors(row, {.position = 0})) {
    tokens.push_back(each.token);
  }
  return tokens;
}

Row logs_of(Row shares) {
  std::ranges::transform(shares, shares.begin(), [](float share) { return std::log(share); });
  return shares;
}

// What DRY takes from each of 6 tokens, to two places. The last of them must not be penalised.
std::vector<double> penalties(SamplingSettings settings, const History& history,
                              const TokenSequences& breakers = {}) {
  settings.temperature = 1;
  const auto survivors = Sampler(settings, breakers).survivors(Row(6), {.history = &history});
  std::vector<double> taken(6);
  for (const auto& [token, logprob] : survivors) {
    taken[static_cast<std::size_t>(token)] =
        std::round((survivors.front().logprob - logprob) * 100) / 100;
  }
  return taken;
}

TEST(MoreSamplers, DryPenalisesWhatWouldExtendARepeat) {
  using Taken = std::vector<double>;
  const SamplingSettings dry = {.dry_multiplier = 1, .dry_base = 3};
  History history(dry, Tokens{0, 1, 2, 3, 1, 2, 4, 0, 1, 2});
  EXPECT_EQ(penalties(dry, history), (Taken{0, 0, 0, 3, 1, 0}));
  EXPECT_EQ(penalties({.dry_multiplier = 1, .dry_penalty_last_n = 6}, history),
            (Taken{0, 0, 0, 0, 1, 0}));
  EXPECT_EQ(penalties(dry, history, {{4, 0}}), (Taken{0, 0, 0, 1, 1, 0}));
  EXPECT_EQ(penalties(dry, history, {{3}}), (Taken{0, 0, 0, 0, 1, 0}));
  EXPECT_EQ(penalties(dry, history, {{1}}), Taken(6));
  history.push(3);
  EXPECT_EQ(penalties(dry, history), (Taken{0, 9, 0, 0, 0, 0}));
  history.truncate(10);
  EXPECT_EQ(penalties(dry, history), (Taken{0, 0, 0, 3, 1, 0}));
}

// Comparing at each place afresh would take 10^11 steps.
TEST(MoreSamplers, DryCopesWithOneTokenOverAndOver) {
  const SamplingSettings dry = {.dry_multiplier = 1, .dry_base = 1.00002};
  const History history(dry, Tokens(2'000'000, 1));
  EXPECT_NEAR(penalties(dry, history)[1], std::pow(double{1.00002F}, 65'534), 0.01);
  const Sampler steep({.dry_multiplier = 3e38, .dry_base = 3e38}, {});
  EXPECT_EQ(steep.pick(Row{kNoCandidate, kLowestScore}, {.history = &history}), 1);
}

TEST(MoreSamplers, BreakersThatCannotApplyAreRefused) {
  const auto refused = [](const SamplingSettings& settings, std::string_view words) {
    return test::throws<SettingError>([&] { return Sampler(settings).pick(Row(4)); }, {words});
  };
  EXPECT_TRUE(refused({.dry_multiplier = 1}, "dry_sequence_breakers are text"));
  EXPECT_TRUE(refused({.dry_breaker_tokens = {4}}, "dry_breaker_tokens has the id 4"));
  EXPECT_TRUE(refused({.dry_breaker_tokens = {-1}}, "dry_breaker_tokens has the id -1"));
  EXPECT_TRUE(refused({.dry_sequence_breakers = {std::string(41, 'a')}}, "41 bytes"));
  EXPECT_TRUE(refused({.dry_sequence_breakers = std::vector<std::string>(257)}, "257 strings"));
  EXPECT_THROW(Sampler({}, TokenSequences(1)), SettingError);
  EXPECT_THROW(Sampler({}, {{1, 9}}).check_vocabulary(9), SettingError);
  EXPECT_EQ(Sampler({.dry_multiplier = 1, .dry_sequence_breakers = {""}}).pick(Row{0, 1}), 1);
}

TEST(MoreSamplers, SigmaCountsCandidatesAloneAndComesBeforeTopK) {
  const Row row = {2, 4, 4, kNoCandidate, 4, 5, 5, 7, 9};  // The deviation is 2.
  EXPECT_EQ(kept({.temperature = 1, .top_n_sigma = 1}, row), (Tokens{8, 7}));
  EXPECT_EQ(kept({.temperature = 9, .top_k = 3, .top_n_sigma = 2}, row), (Tokens{8, 7, 5}));
  EXPECT_EQ(kept({.temperature = 1, .top_n_sigma = 1}, Row(3, -7)), (Tokens{0, 1, 2}));
}

TEST(MoreSamplers, ASettingTooSmallForAFloatStaysOn) {
  EXPECT_EQ(kept({.temperature = 1, .top_n_sigma = 1e-60}, Row{1, 3, 2}), Tokens{1});
  const Sampler dynamic({.dynatemp_range = 9, .dynatemp_exponent = 1e-60});
  EXPECT_EQ(dynamic.weights(Row{0, -40}).back().weight, 0U);
  const Sampler dry({.dry_multiplier = 1e-60}, {});
  const History history(dry.settings(), Tokens{0, 0, 0});
  EXPECT_EQ(dry.pick(Row{0, 0}, {.history = &history}), 1);
}

TEST(MoreSamplers, TypicalAndXtcDropTheBestTokenEvenAtTemperatureZero) {
  const Row row = logs_of({0.4F, 0.2F, 0.2F, 0.15F, 0.05F});
  EXPECT_EQ(kept({.temperature = 1, .typical_p = 0.5}, row), (Tokens{1, 2, 3}));
  EXPECT_EQ(Sampler({.typical_p = 0.5}).pick(row), 1);
  EXPECT_EQ(kept({.temperature = 1, .xtc_probability = 1}, row), (Tokens{3, 4}));
  EXPECT_EQ(kept({.xtc_probability = 1}, row), Tokens{3});
  EXPECT_EQ(kept({.temperature_first = true, .typical_p = 0.5, .xtc_probability = 1}, row),
            Tokens{0});

  Logprobs policy;
  for (const std::int64_t top_k : {0, 4}) {
    Sampler({.temperature = 1, .top_k = top_k, .xtc_probability = 1})
        .score(0, row, {.position = 0}, {.policy = &policy});
    EXPECT_EQ(policy.logprob, -double{kInfinity});
  }
}

TEST(MoreSamplers, XtcTossesItsCoinOnStreamFive) {
  const Sampler sampler({.seed = 42, .xtc_probability = 0.3});
  for (std::uint32_t position = 0; position < 200; ++position) {
    const bool applies = philox({position, 2, 5, 0}, 42)[0] < 0.3 * 0x1p32;
    EXPECT_EQ(sampler.pick(Row{1, 0}, {.position = position, .choice = 2}), applies ? 1 : 0);
  }
  EXPECT_THROW(static_cast<void>(sampler.survivors(Row{1, 0})), InputError);
}

TEST(MoreSamplers, ADynamicTemperatureFollowsTheEntropyEvenFromZero) {
  const Row row = logs_of({0.9F, 0.1F, 0});
  const double share = -(0.9 * std::log2(0.9) + 0.1 * std::log2(0.1));
  const auto survivors = Sampler({.dynatemp_range = 2, .dynatemp_exponent = 2}).survivors(row);
  ASSERT_EQ(survivors.size(), 2U);
  EXPECT_NEAR(std::log(9) / (survivors[0].logprob - survivors[1].logprob), 2 * share * share, 1e-6);
  EXPECT_EQ(Sampler({.dynatemp_range = 1}).pick(Row{-100, 100}, {.position = 0}), 1);
}

TEST(MoreSamplers, ThoseThatCannotChangeAPickAreIdle) {
  using Names = std::vector<std::string_view>;
  EXPECT_EQ(idle_settings({.dry_penalty_last_n = 0, .top_n_sigma = 0}), Names{});
  EXPECT_EQ(idle_settings({.dry_base = 2,
                           .dry_sequence_breakers = {},
                           .top_n_sigma = 1,
                           .xtc_threshold = 0.2,
                           .dynatemp_exponent = 2}),
            (Names{"dry_base", "dry_sequence_breakers", "top_n_sigma", "xtc_threshold",
                   "dynatemp_exponent"}));
  EXPECT_EQ(idle_settings({.temperature = 1, .xtc_probability = 1, .xtc_threshold = 0.6}),
            (Names{"xtc_probability", "xtc_threshold"}));
  EXPECT_EQ(idle_settings({.top_k = 5, .min_p = 0.1, .seed = 1, .typical_p = 0.5}),
            (Names{"min_p", "seed"}));
  EXPECT_EQ(idle_settings({.min_p = 0.1, .seed = 1, .xtc_probability = 0.5}), Names{});
  EXPECT_EQ(idle_settings({.top_k = 5, .seed = 1, .dynatemp_range = 0.5}), Names{});
  EXPECT_EQ(idle_settings({.temperature_first = true, .typical_p = 0.5}), Names{"typical_p"});
}

}  // namespace
}  // namespace nextok::sampling::more_samplers_test
