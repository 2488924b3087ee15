#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "nextok/sampling.h"
#include "support/expect_error.h"

namespace nextok {
namespace {

using Names = std::vector<std::string_view>;

testing::AssertionResult refused(const SamplingSettings& settings, std::string_view name,
                                 std::string_view value) {
  return test::throws<SettingError>([&] { return Sampler(settings); }, {name, value});
}

TEST(Settings, AValueOutOfRangeIsNamedWithItsSetting) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_TRUE(refused({.temperature = -0.5}, "temperature", "-0.5"));
  EXPECT_TRUE(refused({.temperature = kInfinity}, "temperature", "inf"));
  EXPECT_TRUE(refused({.top_k = -2}, "top_k", "-2"));
  EXPECT_TRUE(refused({.top_p = 1.01}, "top_p", "1.01"));
  EXPECT_TRUE(refused({.min_p = std::nan("")}, "min_p", "nan"));
  EXPECT_TRUE(refused({.top_p_prefilter = -1}, "top_p_prefilter", "-1"));
  EXPECT_TRUE(refused({.repetition_penalty = 0}, "repetition_penalty", "not 0"));
  EXPECT_TRUE(refused({.repetition_penalty = 1e-60}, "repetition_penalty", "1e-60"));
  EXPECT_TRUE(refused({.repetition_window = -2}, "repetition_window", "-2"));
  EXPECT_TRUE(refused({.presence_penalty = 1e39}, "presence_penalty", "1e+39"));
  EXPECT_TRUE(refused({.frequency_penalty = -kInfinity}, "frequency_penalty", "-inf"));
  EXPECT_TRUE(refused({.penalty_window = -7}, "penalty_window", "-7"));
  EXPECT_TRUE(refused({.logit_bias = {{3, 100.5}}}, "logit_bias", "100.5"));
  EXPECT_TRUE(refused({.logit_bias = {{-3, 1}}}, "logit_bias", "-3"));
  EXPECT_TRUE(refused({.logit_bias = {{3, 1}, {5, 1}, {3, 1}}}, "logit_bias", "3 twice"));
  EXPECT_TRUE(refused({.banned_tokens = {1, -1}}, "banned_tokens", "-1"));
}

TEST(Settings, ThoseThatCannotChangeAPickAreIdle) {
  EXPECT_EQ(idle_settings({}), Names{});
  EXPECT_EQ(idle_settings({.top_k = -1, .repetition_window = 0, .penalty_window = 0}), Names{});
  EXPECT_EQ(idle_settings({.top_k = 5, .top_p = 0.5, .presence_penalty = 1, .seed = 0}),
            (Names{"top_k", "top_p", "seed"}));
  EXPECT_EQ(
      idle_settings({.temperature = 1, .top_k = 5, .top_p = 0.5, .top_p_prefilter = 9, .seed = 0}),
      Names{"top_p_prefilter"});
  EXPECT_EQ(idle_settings({.temperature = 1,
                           .temperature_first = true,
                           .repetition_window = 8,
                           .penalize_prompt = true}),
            (Names{"temperature_first", "repetition_window", "penalize_prompt"}));
  EXPECT_EQ(idle_settings({.repetition_penalty = 2, .repetition_window = 0}),
            Names{"repetition_penalty"});
}

}  // namespace
}  // namespace nextok
