#include "decode/breakers.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "decode/window_models.h"
#include "support/expect_error.h"

namespace nextok::breakers_test {
namespace {

using test::Tokens;

TokenSequences spelled(const std::vector<std::string>& breakers,
                       const std::vector<std::string>& tokens) {
  const Sampler sampler = decoding::sampler_for(
      {.dry_multiplier = 1, .dry_sequence_breakers = breakers}, test::vocabulary_of(tokens));
  TokenSequences sequences = sampler.breakers();
  std::ranges::sort(sequences);
  return sequences;
}

TEST(Breakers, EveryTokenThatHoldsOneIsOne) {
  EXPECT_EQ(spelled({"\n", "", "user"}, {"a", "\n", "", ".\n\n", "b", "<|user|>"}),
            (TokenSequences{{1}, {3}, {5}}));
}

TEST(Breakers, OneThatATokenStartsGoesOnInTheLongestTokens) {
  EXPECT_EQ(spelled({"abc"}, {"a", "b", "c", "bc", "xab", "abx", "abcab", "bcd"}),
            (TokenSequences{{0, 3}, {4, 2}, {6}}));
  EXPECT_EQ(spelled({"az"}, {"a", "b"}), TokenSequences{});
}

// Whatever came before, the model prefers 1, then 2, and so on.
Tokens reply_of(const SamplingSettings& sampling, const Vocabulary& vocabulary) {
  test::ToyTarget model([](auto /*reply*/) { return std::vector<float>{-99, 3, 2, 1}; }, true);
  return model
      .run({.sampling = sampling, .settings = {.max_tokens = 5}, .vocabulary = vocabulary}, {})
      .tokens;
}

TEST(Breakers, TheLoopsApplyThem) {
  EXPECT_EQ(reply_of({.dry_multiplier = 5}, test::letters(4)), (Tokens{1, 1, 1, 2, 1}));
  EXPECT_EQ(reply_of({.dry_multiplier = 5}, test::vocabulary_of({"<end>", "a:", "b", "c"})),
            Tokens(5, 1));
  EXPECT_EQ(reply_of({.dry_multiplier = 5, .dry_sequence_breakers = {"aa"}}, test::letters(4)),
            Tokens(5, 1));
  EXPECT_TRUE(test::throws<SettingError>([] { return reply_of({.dry_multiplier = 5}, {}); },
                                         {"dry_sequence_breakers", "no vocabulary"}));
}

}  // namespace
}  // namespace nextok::breakers_test
