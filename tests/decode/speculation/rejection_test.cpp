#include "decode/speculation/rejection.h"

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

std::vector<SamplingSettings> chains() {
  return {{.temperature = 2, .top_k = 3, .frequency_penalty = 0.5},
          {.temperature = 2,
           .draw = Draw::gumbel,
           .dry_multiplier = 0.8,
           .dry_allowed_length = 1,
           .dry_sequence_breakers = {},
           .top_n_sigma = 2.5,
           .typical_p = 0.97,
           .xtc_probability = 0.5,
           .xtc_threshold = 0.2,
           .dynatemp_range = 0.5}};
}

// XTC's toss is part of the draw, so this weighs both of its outcomes.
double probability_of(Token token, const Tokens& prompt, std::span<const Token> reply,
                      const SamplingSettings& chain) {
  double probability = 0;
  for (const double toss : {0.0, 1.0}) {
    SamplingSettings settings = chain;
    settings.xtc_probability = toss;
    settings.seed = 0;
    History history(settings, prompt);
    for (const Token before : reply) {
      history.push(before);
    }
    Logprobs policy;
    Sampler(settings).score(token, target_row(reply), {.history = &history}, {.policy = &policy});
    probability +=
        std::exp(policy.logprob) * (toss == 0 ? 1 - chain.xtc_probability : chain.xtc_probability);
  }
  return probability;
}

// The target's probability of each whole reply, numbered in base kSize.
std::vector<double> reply_probabilities(const DecodeRequest& request) {
  std::vector<double> probabilities(kReplies, 1);
  for (std::size_t number = 0; number < kReplies; ++number) {
    Tokens reply;
    for (std::size_t rest = number; reply.size() < kLength; rest /= kSize) {
      const auto token = static_cast<Token>(rest % kSize);
      probabilities[number] *= probability_of(token, request.prompt, reply, request.sampling);
      reply.push_back(token);
    }
  }
  return probabilities;
}

void expect_the_targets_distribution(const SamplingSettings& chain, bool lookup) {
  DecodeRequest request = {.prompt = lookup ? Tokens{0, 0, 1, 2, 3, 1} : Tokens{},
                           .sampling = chain,
                           .settings = {.max_tokens = kLength}};
  const Speculation speculation = {
      .drafter = lookup ? lookup_drafter() : std::make_shared<test::RowDrafter>(unrelated_row),
      .mode = DraftMode::rejection,
      .tokens = 2};
  const auto run = [&] { return test::ToyTarget(target_row, true).run(request, speculation); };
  std::vector<double> counts(kReplies);
  std::size_t accepted = 0;
  std::size_t drafted = 0;
  for (std::uint64_t seed = 0; seed < 8000; ++seed) {
    request.sampling.seed = seed;
    const DecodeResult result = run();
    std::size_t number = 0;
    for (std::size_t i = kLength; i-- > 0;) {
      number = number * kSize + static_cast<std::size_t>(result.tokens.at(i));
    }
    ++counts[number];
    accepted += result.accepted;
    drafted += result.drafted;
    ASSERT_TRUE(seed > 100 || run().tokens == result.tokens);
  }
  EXPECT_LT(std::abs(test::misfit(counts, reply_probabilities(request))), 4);
  EXPECT_GT(accepted, 100U);
  EXPECT_GT(drafted, accepted + 100);
}

TEST(Rejection, WholeRepliesHaveTheTargetsDistributionAndASeedRepeats) {
  for (const SamplingSettings& chain : chains()) {
    for (const bool lookup : {false, true}) {
      SCOPED_TRACE(testing::Message() << "XTC " << chain.xtc_probability << ", lookup " << lookup);
      expect_the_targets_distribution(chain, lookup);
    }
  }
}

TEST(Rejection, TheSameTestFailsWhenQIsNotWhatTheDraftWasDrawnFrom) {
  const decoding::Weights target = {{0, 50}, {1, 30}, {2, 15}, {3, 5}};
  const decoding::Weights drafter = {{3, 40}, {1, 35}, {0, 25}};
  const auto misfit_with = [&](const decoding::Weights& claimed) {
    std::vector<double> counts(kSize);
    for (std::uint32_t position = 0; position < 20'000; ++position) {
      const sampling::RandomStreams rng = {.seed = 3, .position = position};
      const Token draft = decoding::draw_draft(drafter, rng);
      ++counts[static_cast<std::size_t>(decoding::accept_or_replace(draft, claimed, target, rng))];
    }
    return test::misfit(counts, {0.5, 0.3, 0.15, 0.05});
  };
  EXPECT_LT(misfit_with(drafter), 4);
  EXPECT_GT(misfit_with({{3, 40}, {1, 30}, {0, 30}}), 4);
}

}  // namespace
}  // namespace nextok::rejection_test
