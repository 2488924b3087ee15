#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "decode/speculation/draft_planner.h"
#include "decode/window_models.h"
#include "support/expect_error.h"

namespace nextok::speculation_test {
namespace {

using test::RowDrafter;
using test::Tokens;
using test::ToyTarget;

constexpr std::size_t kSize = 7;

// Depends on the last two tokens, so that replies repeat themselves.
std::vector<float> target_row(std::span<const Token> reply) {
  return test::hashed_row(reply.last(std::min<std::size_t>(reply.size(), 2)), kSize);
}

std::vector<float> noisy_row(std::span<const Token> reply) {
  std::vector<float> row = target_row(reply);
  std::ranges::transform(row, test::hashed_row(reply, kSize), row.begin(),
                         [](float logit, float noise) { return logit + noise / 2; });
  return row;
}

DecodeRequest random_request(std::uint64_t seed) {
  test::Random random(seed);
  DecodeRequest request = {.sampling = {.temperature = random.one_of({0.0, 0.7, 1.0}),
                                        .top_p = random.one_of({1.0, 0.9}),
                                        .repetition_penalty = random.one_of({1.0, 1.3}),
                                        .frequency_penalty = random.one_of({0.0, 0.2}),
                                        .seed = seed,
                                        .draw = random.one_of({Draw::cdf, Draw::gumbel})},
                           .settings = {.max_tokens = random.one_of({6, 7, 40}),
                                        .min_tokens = random.one_of({0, 6}),
                                        .ignore_eos = random.one_in(2),
                                        .logprob_level = LogprobLevel::tokens,
                                        .top_logprobs = 2},
                           .vocabulary = test::letters(kSize)};
  if (random.one_in(3)) {
    request.sampling.banned_tokens = {2};
    request.sampling.logit_bias = {{3, 1.5}};
  }
  if (random.one_in(3)) {
    request.settings.stop = {"dea", "ff"};
  }
  if (random.one_in(3)) {
    request.constraints = {std::make_shared<test::NoRepeat>()};
  }
  if (random.one_in(4)) {
    request.replay = Tokens{3, 3};
    request.constraints.clear();
  }
  if (random.one_in(3)) {
    request.sampling.dry_multiplier = 0.8;
    request.sampling.dry_allowed_length = 1;
    request.sampling.dry_sequence_breakers = {"ab", "f"};
    request.sampling.xtc_probability = random.one_of({0.0, 0.3});
    request.sampling.dynatemp_range = random.one_of({0.0, 0.5});
    request.sampling.typical_p = random.one_of({1.0, 0.8});
    request.sampling.top_n_sigma = random.one_of({-1.0, 1.5});
  }
  return request;
}

TEST(Speculation, MatchAndCoupledChangeNothingButTheNumberOfPasses) {
  std::size_t accepted = 0;
  std::size_t drafted = 0;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    ToyTarget plain(target_row, true);
    const DecodeResult expected = plain.run(random_request(seed), {});
    test::Random random(~seed);
    const bool trims = random.one_in(2);
    ToyTarget target(target_row, trims);
    const DecodeResult result = target.run(
        random_request(seed),
        {.drafter = random.one_in(2) ? lookup_drafter() : std::make_shared<RowDrafter>(noisy_row),
         .mode = random.one_of({DraftMode::match, DraftMode::coupled}),
         .tokens = random.one_of<std::size_t>({1, 2, 3, 8}),
         .adapts = random.one_in(4)});
    ASSERT_EQ(result.tokens, expected.tokens);
    ASSERT_EQ(result.text, expected.text);
    ASSERT_EQ(result.finish_reason, expected.finish_reason);
    ASSERT_EQ(result.logprobs, expected.logprobs);
    ASSERT_EQ(target.cache, plain.cache);
    ASSERT_EQ(result.consumed, target.cache.size());
    ASSERT_TRUE(!trims || target.passes + result.accepted <= plain.passes + 1);
    accepted += result.accepted;
    drafted += result.drafted;
  }
  EXPECT_GT(accepted, 2000U);
  EXPECT_GT(drafted, accepted + 2000);
}

TEST(Speculation, ACoupledTwinIsAlwaysRightAndAGreedyOneIsNot) {
  for (const Draw draw : {Draw::cdf, Draw::gumbel}) {
    const DecodeRequest request = {
        .sampling = {.temperature = 1, .frequency_penalty = 0.1, .seed = 1, .draw = draw},
        .settings = {.max_tokens = 101}};
    Speculation twin = {.drafter = std::make_shared<RowDrafter>(target_row),
                        .mode = DraftMode::coupled,
                        .tokens = 4,
                        .adapts = false};
    EXPECT_EQ(ToyTarget(target_row, true).run(request, twin).accepted, 80U);
    twin.mode = DraftMode::match;
    EXPECT_LT(ToyTarget(target_row, true).run(request, twin).accepted, 70U);
  }
}

// A runtime's multi-token-prediction head: its extra rows come out of the target's own pass.
class PredictionHead final : public Drafter {
 public:
  void draft(DraftWindow& window) override {
    for (const std::vector<float>& row : rows) {
      window.offer(row);
    }
  }
  std::vector<std::vector<float>> rows;
};

TEST(Speculation, APredictionHeadDraftsAndAnEndTokenAmongItsDraftsEndsTextAndCache) {
  const Tokens script = {1, 2, 3, 4, 5, 6, 0, 1, 1, 1, 1};
  const auto row_at = [&](std::size_t position) {
    std::vector<float> row(kSize);
    row.at(static_cast<std::size_t>(script.at(position))) = 1;
    return row;
  };
  const auto head = std::make_shared<PredictionHead>();
  const auto pass = [&](std::span<const Token> reply) {
    head->rows = {row_at(reply.size() + 1), row_at(reply.size() + 2), row_at(reply.size() + 3)};
    return row_at(reply.size());
  };
  ToyTarget target(pass, true);
  const DecodeResult result =
      target.run({.vocabulary = test::letters(kSize)}, {.drafter = head, .adapts = false});
  EXPECT_EQ(result.text, "abcdef");
  EXPECT_EQ(result.finish_reason, FinishReason::end_token);
  EXPECT_EQ(target.cache, (Tokens{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(target.passes, 2U);
}

class ListWindow final : public DraftWindow {
 public:
  explicit ListWindow(Tokens history) : all(std::move(history)) {}
  [[nodiscard]] std::span<const Token> tokens() const override { return all; }
  [[nodiscard]] bool wants_more() const override { return evidences.size() < 3; }
  void offer(Logits /*logits*/) override { FAIL(); }
  void offer(Token token, std::size_t evidence) override {
    all.push_back(token);
    evidences.push_back(evidence);
  }
  Tokens all;
  std::vector<std::size_t> evidences;
};

TEST(Lookup, ContinuesTheFirstOccurrenceOfTheLongestSuffix) {
  test::Random random(8);
  for (int round = 0; round < 30; ++round) {
    const auto drafter = lookup_drafter();
    Tokens history;
    while (history.size() < 120) {
      std::generate_n(std::back_inserter(history), 1 + random.below(3), [&] {
        return static_cast<Token>(random.below(2 + static_cast<std::size_t>(round)));
      });
      Tokens expected = history;
      std::size_t longest = history.size() - 1;
      for (; longest > 0; --longest) {
        const auto found = std::ranges::search(std::span(history).first(history.size() - 1),
                                               std::span(history).last(longest));
        for (std::size_t i = 0; !found.empty() && i < 3; ++i) {
          expected.push_back(
              expected[static_cast<std::size_t>(found.data() - history.data()) + longest + i]);
        }
        if (!found.empty()) {
          break;
        }
      }
      ListWindow window(history);
      drafter->draft(window);
      ASSERT_EQ(window.all, expected);
      ASSERT_EQ(window.evidences.empty() ? 0 : window.evidences.front(), longest);
    }
  }
}

// The mean number of drafts in the last steps, on made-up times. A plain pass takes 1, and each
// other sequence in it adds a row.
double settled_length(decoding::DraftPlanner& planner, double acceptance, double row_cost,
                      double draft_cost, std::size_t sequences = 1) {
  using Seconds = decoding::DraftPlanner::Seconds;
  test::Random random(2);
  double total = 0;
  for (int step = 0; step < 3000; ++step) {
    planner.begin_window(sequences);
    std::size_t drafts = 0;
    std::size_t offers = 0;
    while (offers == drafts && drafts < 8 && planner.worth_drafting()) {
      ++offers;
      drafts += planner.admit(0) ? 1U : 0U;
    }
    if (offers > 0) {
      planner.record_drafting(Seconds(draft_cost * static_cast<double>(offers)), offers);
    }
    planner.record_pass(Seconds(1 + row_cost * static_cast<double>(drafts + sequences - 1)),
                        drafts);
    for (bool right = true; right && offers > 0; --offers) {
      right = random.uniform() < acceptance;
      planner.record_outcome(0, right);
    }
    total += step >= 2000 ? static_cast<double>(drafts) : 0;
  }
  return total / 1000;
}

TEST(DraftPlanner, FollowsAcceptanceAndCostDownToNoneAndBack) {
  decoding::DraftPlanner planner;
  EXPECT_GT(settled_length(planner, 0.95, 0.05, 0.05), 6);
  EXPECT_LT(settled_length(planner, 0.02, 0.2, 0.2), 0.05);
  EXPECT_NEAR(settled_length(planner, 0.6, 0.1, 0.1), 2, 1);
  EXPECT_LT(settled_length(planner, 0.9, 0.1, 1.2), 0.1);
}

// With eight, a draft costs two thirds of what a sequence's token does.
TEST(DraftPlanner, CountsTheTimeThatADraftCostsTheOtherSequences) {
  decoding::DraftPlanner planner;
  EXPECT_LT(settled_length(planner, 0.4, 0.2, 0, 8), 0.05);
  EXPECT_GT(settled_length(planner, 0.99, 0.2, 0, 8), 5);
  EXPECT_GT(settled_length(planner, 0.4, 0.2, 0), 0.9);
}

TEST(Speculation, MisuseIsRefused) {
  const DecodeRequest request = {.settings = {.max_tokens = 5}};
  const auto other_size = std::make_shared<RowDrafter>([](auto) { return std::vector<float>(9); });
  EXPECT_TRUE(test::throws<SettingError>([&] { return Generation(request, {}, {.tokens = 0}); },
                                         {"draft_tokens", "not 0"}));
  EXPECT_TRUE(test::throws<InputError>(
      [&] {
        return ToyTarget(target_row, true).run(request, {.drafter = other_size, .adapts = false});
      },
      {"9 logits", "7"}));
  EXPECT_TRUE(
      test::throws<InputError>([&] { return Generation(request).step({}); }, {"1 rows, not 0"}));
  EXPECT_TRUE(test::throws<InputError>([&] { return Generation(request).draft(1, 0); },
                                       {"sequences", "not 0"}));
  EXPECT_TRUE(test::throws<InputError>([&] { return decode_speculative({}, {}, request, {}); },
                                       {"drop_last"}));
}

}  // namespace
}  // namespace nextok::speculation_test
