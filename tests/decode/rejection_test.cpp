#include "decode/rejection.h"

#include <gtest/gtest.h>

#include <cmath>
#include <memory>
#include <vector>

#include "decode/window_models.h"
#include "support/misfit.h"

namespace nextok::rejection_test {
namespace {

using test::Tokens;

constexpr std::size_t kSize = 4;
constexpr std::size_t kLength = 4;
constexpr std::size_t kReplies = kSize * kSize * kSize * kSize;

std::vector<float> target_row(std::span<const Token> reply) {
  return test::hashed_row(reply, kSize);
}

std::vector<float> unrelated_row(std::span<const Token> reply) {
  std::vector<float> row = test::hashed_row(reply, kSize + 1);
  row.erase(row.begin());
  return row;
}

SamplingSettings settings_for(std::uint64_t seed) {
  return {.temperature = 2, .top_k = 3, .frequency_penalty = 0.5, .seed = seed};
}

// The target's probability of each whole reply, numbered in base kSize.
std::vector<double> reply_probabilities() {
  const Sampler sampler(settings_for(0));
  std::vector<double> probabilities(kReplies, 1);
  for (std::size_t reply = 0; reply < kReplies; ++reply) {
    History history(sampler.settings());
    for (std::size_t rest = reply; history.size() < kLength; rest /= kSize) {
      const auto token = static_cast<Token>(rest % kSize);
      Logprobs policy;
      sampler.score(token, target_row(history.tokens()), {.history = &history},
                    {.policy = &policy});
      probabilities[reply] *= std::exp(policy.logprob);
      history.push(token);
    }
  }
  return probabilities;
}

DecodeResult reply_for(std::uint64_t seed, bool lookup) {
  return test::ToyTarget(target_row, true)
      .run(
          {.prompt = lookup ? Tokens{0, 0, 1, 2, 3, 1} : Tokens{},
           .sampling = settings_for(seed),
           .settings = {.max_tokens = kLength}},
          {.drafter = lookup ? lookup_drafter() : std::make_shared<test::RowDrafter>(unrelated_row),
           .mode = DraftMode::rejection,
           .tokens = 2});
}

TEST(Rejection, WholeRepliesHaveTheTargetsDistributionAndASeedRepeats) {
  for (const bool lookup : {false, true}) {
    std::vector<double> counts(kReplies);
    std::size_t accepted = 0;
    std::size_t drafted = 0;
    for (std::uint64_t seed = 0; seed < 8000; ++seed) {
      const DecodeResult result = reply_for(seed, lookup);
      std::size_t number = 0;
      for (std::size_t i = kLength; i-- > 0;) {
        number = number * kSize + static_cast<std::size_t>(result.tokens.at(i));
      }
      ++counts[number];
      accepted += result.accepted;
      drafted += result.drafted;
      ASSERT_TRUE(seed > 100 || reply_for(seed, lookup).tokens == result.tokens);
    }
    EXPECT_LT(std::abs(test::misfit(counts, reply_probabilities())), 4) << lookup;
    EXPECT_GT(accepted, 100U);
    EXPECT_GT(drafted, accepted + 100);
  }
}

TEST(Rejection, TheSameTestFailsWhenQIsNotWhatTheDraftWasDrawnFrom) {
  const decoding::Weights target = {{0, 50}, {1, 30}, {2, 15}, {3, 5}};
  const decoding::Weights drafter = {{3, 40}, {1, 35}, {0, 25}};
  const auto misfit_with = [&](const decoding::Weights& claimed) {
    std::vector<double> counts(kSize);
    for (std::uint32_t position = 0; position < 20'000; ++position) {
      const sampling::Dice dice = {.seed = 3, .position = position};
      const Token draft = decoding::draw_draft(drafter, dice);
      ++counts[static_cast<std::size_t>(decoding::accept_or_replace(draft, claimed, target, dice))];
    }
    return test::misfit(counts, {0.5, 0.3, 0.15, 0.05});
  };
  EXPECT_LT(misfit_with(drafter), 4);
  EXPECT_GT(misfit_with({{3, 40}, {1, 30}, {0, 30}}), 4);
}

}  // namespace
}  // namespace nextok::rejection_test
