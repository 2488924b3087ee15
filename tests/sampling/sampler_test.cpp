#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <limits>
#include <set>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "nextok/sampling.h"
#include "sampling/random_case.h"
#include "support/expect_error.h"

namespace nextok::sampler_test {
namespace {

using test::throws;
using Tokens = std::vector<Token>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::array<float, 6> kRow = {1, 3, 3, -2, 2.5F, 0};

Tokens twelve_picks(const SamplingSettings& settings, const Tokens& reply = {}, Logits row = kRow,
                    std::uint32_t choice = 0) {
  const Sampler sampler(settings);
  History history(settings);
  for (const Token token : reply) {
    history.push(token);
  }
  Tokens picks;
  for (std::uint32_t position = 0; position < 12; ++position) {
    picks.push_back(
        sampler.pick(row, {.history = &history, .position = position, .choice = choice}));
  }
  return picks;
}

TEST(Sampler, GivesTheDocumentedPicks) {
  EXPECT_EQ(twelve_picks({.temperature = 1, .seed = 42}),
            (Tokens{2, 5, 4, 4, 1, 1, 1, 2, 2, 1, 2, 1}));
  EXPECT_EQ(twelve_picks({.temperature = 0.5, .top_k = 3, .seed = 42}),
            (Tokens{2, 4, 2, 2, 1, 1, 1, 1, 2, 1, 2, 1}));
  EXPECT_EQ(twelve_picks({.temperature = 1, .top_p = 0.6, .seed = 42}),
            (Tokens{2, 2, 2, 2, 1, 1, 1, 1, 2, 1, 2, 1}));
  EXPECT_EQ(twelve_picks({.temperature = 2, .min_p = 0.1, .seed = 42}),
            (Tokens{2, 0, 4, 4, 2, 1, 1, 2, 2, 1, 2, 2}));
  EXPECT_EQ(twelve_picks({.temperature = 2, .min_p = 0.1, .temperature_first = true, .seed = 42}),
            (Tokens{4, 5, 0, 4, 2, 2, 1, 2, 2, 1, 2, 2}));
  EXPECT_EQ(twelve_picks(
                {.temperature = 1, .repetition_penalty = 1.2, .frequency_penalty = 0.5, .seed = 42},
                {1, 1, 2}),
            (Tokens{2, 5, 1, 1, 4, 4, 4, 4, 2, 4, 2, 4}));
  EXPECT_EQ(twelve_picks({.temperature = 1, .seed = 42, .draw = Draw::gumbel}),
            (Tokens{2, 2, 4, 4, 0, 4, 1, 5, 4, 2, 1, 2}));
}

TEST(Sampler, GreedyTakesTheLowerIdOfATie) {
  EXPECT_EQ(Sampler().pick(kRow), 1);
  EXPECT_EQ(Sampler().pick(std::vector<float>{-1, -0.0F, 0.0F}), 1);
}

TEST(Sampler, SeedsAndChoicesGiveOtherPicksAndAFreshSeedRepeats) {
  const std::vector<float> flat(1000);
  const Sampler fresh({.temperature = 1});
  EXPECT_LT(fresh.seed(), 1ULL << 53U);
  EXPECT_EQ(fresh.settings().seed, fresh.seed());
  EXPECT_NE(fresh.seed(), Sampler({.temperature = 1}).seed());

  std::set<Tokens> texts;
  for (const std::uint64_t seed :
       std::vector<std::uint64_t>{0, 1, 2, ~0ULL, 1ULL << 32U, fresh.seed()}) {
    texts.insert(twelve_picks({.temperature = 1, .seed = seed}, {}, flat));
  }
  texts.insert(twelve_picks({.temperature = 1, .seed = 1}, {}, flat, 1));
  EXPECT_EQ(texts.size(), 7U);
  EXPECT_EQ(twelve_picks({.temperature = 1, .seed = fresh.seed()}, {}, flat)[5],
            fresh.pick(flat, {.position = 5}));
}

TEST(Sampler, ExtremeSettingsLeaveTheBestToken) {
  const std::vector<float> row = {1, 2.99F, 3, -2};
  for (const SamplingSettings& settings :
       std::vector<SamplingSettings>{{.temperature = 1e-4},
                                     {.temperature = 1e-40},
                                     {.temperature = 1e-40, .draw = Draw::gumbel},
                                     {.temperature = 1, .top_p = 0},
                                     {.temperature = 1, .top_p = 1e-8},
                                     {.temperature = 1, .min_p = 1}}) {
    EXPECT_EQ(twelve_picks(settings, {}, row), Tokens(12, 2));
  }
}

TEST(Sampler, ExactTiesShareATinyTemperature) {
  const Tokens picks = twelve_picks({.temperature = 1e-300, .seed = 42});
  EXPECT_EQ(std::set(picks.begin(), picks.end()), (std::set<Token>{1, 2}));
}

TEST(Sampler, ThePrefilterActsOnlyWithTopPAndWithoutTopK) {
  const auto kept = [](const SamplingSettings& settings) {
    return Sampler(settings).survivors(std::vector<float>(100)).size();
  };
  EXPECT_EQ(kept({.temperature = 1, .top_p = 0.5, .top_p_prefilter = 10}), 5U);
  EXPECT_EQ(kept({.temperature = 1, .top_p_prefilter = 10}), 100U);
  EXPECT_EQ(kept({.temperature = 1, .top_k = 40, .top_p = 0.5, .top_p_prefilter = 10}), 20U);
}

TEST(Sampler, BansBeatBiasAndMasksBeatBoth) {
  const std::vector<std::uint32_t> mask = {0b101111};
  const Sampler sampler(
      {.logit_bias = {{1, -100}, {2, 100}, {4, 100}, {5, 1.5}}, .banned_tokens = {2}});
  EXPECT_EQ(sampler.pick(kRow), 4);
  EXPECT_EQ(sampler.pick(kRow, {.mask = mask}), 5);
}

TEST(Sampler, RefusesWhatItCannotUse) {
  const Sampler sampler({.temperature = 1});
  const Logits row = kRow;
  const std::vector<std::uint32_t> two_words(2, ~0U);
  const std::vector<std::uint32_t> beyond_the_row = {~0U << 6U};
  const std::vector<float> too_long(kMaxVocabulary + 1);
  EXPECT_TRUE(throws<InputError>([&] { return sampler.pick(row); }, {"position"}));
  EXPECT_TRUE(throws<LogitsError>([] { return Sampler().pick({}); }, {"1048575", "not 0"}));
  EXPECT_TRUE(throws<LogitsError>([&] { return Sampler().pick(too_long); }, {"1048576"}));
  EXPECT_TRUE(throws<InputError>([&] { return Sampler().pick(row, {.mask = two_words}); },
                                 {"1 words, not 2"}));
  EXPECT_TRUE(throws<LogitsError>([&] { return Sampler().pick(row, {.mask = beyond_the_row}); },
                                  {"no candidate"}));
  EXPECT_TRUE(
      throws<SettingError>([&] { return Sampler({.logit_bias = {{9999999, 1}}}).pick(row); },
                           {"logit_bias", "9999999", "6 tokens"}));
  EXPECT_TRUE(throws<SettingError>([] { Sampler({.banned_tokens = {6}}).check_vocabulary(6); },
                                   {"banned_tokens", "id 6"}));
}

TEST(Sampler, ABadRowOfABatchFailsAlone) {
  const Sampler sampling({.temperature = 1, .seed = 42});
  const Sampler greedy;
  const std::vector<float> broken = {1, std::nanf("")};
  const std::vector<float> banned = {-kInfinity, -kInfinity};
  const std::vector<BFloat16> halves = {{0x3F80}, {0x4000}};
  const std::vector<BatchRow> rows = {{&sampling, kRow, {.position = 1}},
                                      {&greedy, broken},
                                      {&greedy, banned},
                                      {&greedy, halves},
                                      {nullptr, halves}};
  std::vector<BatchPick> picks(rows.size());
  pick_batch(rows, picks);
  const auto rethrow = [&](std::size_t i) {
    return [&, i] { std::rethrow_exception(picks[i].error); };
  };
  EXPECT_EQ(picks[0].token, 5);
  EXPECT_EQ(picks[3].token, 1);
  EXPECT_FALSE(picks[0].error || picks[3].error);
  EXPECT_TRUE(throws<LogitsError>(rethrow(1), {"NaN"}));
  EXPECT_TRUE(throws<LogitsError>(rethrow(2), {"no candidate"}));
  EXPECT_TRUE(throws<InputError>(rethrow(4), {"no sampler"}));
  EXPECT_TRUE(throws<InputError>([&] { pick_batch(rows, {}); }, {"5 rows"}));
}

TEST(Sampler, ThreadsShareOneSampler) {
  test::Random random(3);
  const std::vector<float> row = test::random_row(random, test::Shape::flat, 20'000);
  const Sampler sampler({.temperature = 1, .top_p = 0.9, .seed = 1});
  const auto picks = [&] {
    Tokens tokens;
    for (std::uint32_t position = 0; position < 200; ++position) {
      tokens.push_back(sampler.pick(row, {.position = position}));
    }
    return tokens;
  };
  Tokens other;
  std::thread thread([&] { other = picks(); });
  const Tokens own = picks();
  thread.join();
  EXPECT_EQ(own, other);
}

TEST(Sampler, TheCallersFloatingPointModeChangesNothingAndIsKept) {
  const std::vector<float> subnormal = {0, 1e-39F, 9e-39F, 5e-39F};
  const SamplingSettings settings = {.temperature = 1e-38, .top_p = 0.9, .seed = 5};
  const Tokens expected = twelve_picks(settings, {}, subnormal);

  std::fenv_t saved;
  std::fegetenv(&saved);
  std::fesetround(FE_UPWARD);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040U);  // Flush to zero, on input and output.
  const unsigned mode = _mm_getcsr() & ~0x3FU;
#endif
  EXPECT_EQ(Sampler().pick(subnormal), 2);
  EXPECT_EQ(twelve_picks(settings, {}, subnormal), expected);
#ifdef __x86_64__
  EXPECT_EQ(_mm_getcsr() & ~0x3FU, mode);
#endif
  std::fesetenv(&saved);
}

}  // namespace
}  // namespace nextok::sampler_test
