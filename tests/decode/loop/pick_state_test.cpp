#include <gtest/gtest.h>

#include <memory>
#include <vector>

#include "decode/toy_models.h"
#include "support/expect_error.h"

namespace nextok {
namespace {

using test::decode_inline;
using test::ScriptedModel;
using test::Tokens;

TEST(PickState, RollingBackUndoesHistoryConstraintsAndRegion) {
  const auto request = [] {
    return DecodeRequest{
        .sampling = {.temperature = 1, .frequency_penalty = 1, .seed = 5},
        .settings = {.min_tokens = 3},
        .vocabulary = test::vocabulary_of({"<end>", "<th", "ink>", "</think>", "a"},
                                          {.markers = test::think_markers()}),
        .constraints = {std::make_shared<test::NoRepeat>()}};
  };
  PickState straight(request());
  PickState wandering(request());
  test::Random random(1);
  int in_reasoning = 0;
  for (int step = 0; step < 300; ++step) {
    const std::size_t checkpoint = wandering.checkpoint();
    for (std::size_t detour = random.below(4); detour > 0; --detour) {
      wandering.pick(test::hashed_row(Tokens{static_cast<Token>(random.below(999))}, 5));
    }
    wandering.rollback(checkpoint);
    const std::vector<float> row = test::hashed_row(Tokens{step}, 5);
    const Picked expected = straight.pick(row);
    const Picked actual = wandering.pick(row);
    ASSERT_EQ(actual.token, expected.token);
    ASSERT_EQ(actual.region, expected.region);
    in_reasoning += actual.region == Region::reasoning ? 1 : 0;
  }
  EXPECT_GT(in_reasoning, 10);
}

TEST(PickState, ARequestWithAConstraintCanBeDecodedAgain) {
  const DecodeRequest request = {.settings = {.max_tokens = 3},
                                 .constraints = {std::make_shared<test::NoRepeat>()}};
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(decode_inline(ScriptedModel(3, {2}), request).tokens, (Tokens{2, 0, 2}));
  }
}

TEST(PickState, NothingAdvancesWhenAConstraintThrows) {
  struct Refusing final : Constraint {
    void restrict(const ReplySoFar& /*reply*/, AllowedTokens& /*allowed*/) override {}
    void advance(Token /*token*/) override { throw InputError("refused"); }
  };
  PickState picks(
      {.constraints = {std::make_shared<test::NoRepeat>(), std::make_shared<Refusing>()}});
  const std::vector<float> row = {0, 1};
  EXPECT_TRUE(test::throws<InputError>([&] { return picks.pick(row); }, {"refused"}));
  EXPECT_EQ(picks.checkpoint(), 0U);
  EXPECT_TRUE(allows(picks.mask(row.size()), 1));
}

TEST(AllowedTokens, OnlyNarrows) {
  const std::vector<std::uint32_t> wide = {0xFF, 0xFF, 0xFF};
  const std::vector<std::uint32_t> short_mask = {0x0F};
  const auto words = [](TokenMask mask) { return std::vector(mask.begin(), mask.end()); };
  AllowedTokens allowed;
  allowed.reset(40);
  EXPECT_TRUE(allowed.mask().empty());
  allowed.intersect(wide);
  EXPECT_EQ(allowed.mask().data(), wide.data());
  allowed.ban(Tokens{1, 33, 40, -1});
  EXPECT_EQ(words(allowed.mask()), (std::vector<std::uint32_t>{0xFD, 0xFD}));
  allowed.keep_only(Tokens{1, 2, 5, 9, 32, 99});
  EXPECT_EQ(words(allowed.mask()), (std::vector<std::uint32_t>{0x24, 0x01}));
  allowed.intersect(short_mask);
  EXPECT_EQ(words(allowed.mask()), (std::vector<std::uint32_t>{0x04, 0}));
}

TEST(Ending, MinTokensHoldsOffEveryKindOfStop) {
  const DecodeRequest request = {
      .settings = {.min_tokens = 3, .stop = {"b"}, .stop_token_ids = {1}},
      .vocabulary = test::letters(4)};
  const DecodeResult ended = decode_inline(ScriptedModel(4, {0}), request);
  EXPECT_EQ(ended.text, "bbb");
  EXPECT_EQ(ended.end_token, 0);
  const DecodeResult stopped = decode_inline(ScriptedModel(4, {2}), request);
  EXPECT_EQ(stopped.text, "bbb");
  EXPECT_EQ(stopped.finish_reason, FinishReason::stop_string);
}

TEST(Ending, IgnoreEosKeepsEndTokensButNotStopTokens) {
  const DecodeResult result = decode_inline(
      ScriptedModel(4, {1, 0, 2, 3}),
      {.settings = {.ignore_eos = true, .stop_token_ids = {3}}, .vocabulary = test::letters(4)});
  EXPECT_EQ(result.tokens, (Tokens{1, 0, 2}));
  EXPECT_EQ(result.text, "ab");
  EXPECT_EQ(result.end_token, 3);
}

TEST(Ending, AControlTokenThatIsNamedAsAStopCanBePickedAndStops) {
  const Vocabulary vocabulary = test::vocabulary_of({"a", "<|fim|>", "b"});
  const ScriptedModel model(3, {2, 1, 2});
  EXPECT_EQ(
      decode_inline(ScriptedModel(model), {.settings = {.max_tokens = 3}, .vocabulary = vocabulary})
          .text,
      "bab");
  EXPECT_EQ(decode_inline(ScriptedModel(model),
                          {.settings = {.stop = {"<|fim|>"}}, .vocabulary = vocabulary})
                .text,
            "b");
  EXPECT_EQ(decode_inline(ScriptedModel(model),
                          {.settings = {.stop_token_ids = {1}}, .vocabulary = vocabulary})
                .text,
            "b");
}

TEST(DecodeSettings, WhatCannotApplyIsRefusedByName) {
  const auto refused = [](const DecodeSettings& settings,
                          std::initializer_list<std::string_view> parts) {
    return test::throws<SettingError>(
        [&] { return decode_inline(ScriptedModel(4, {0}), {.settings = settings}); }, parts);
  };
  EXPECT_TRUE(refused({.max_tokens = -2}, {"max_tokens", "-2"}));
  EXPECT_TRUE(refused({.max_tokens = 2, .min_tokens = 3}, {"min_tokens is 3", "is 2"}));
  EXPECT_TRUE(refused({.stop = {""}}, {"stop", "empty"}));
  EXPECT_TRUE(refused({.stop = {"\xFF"}}, {"stop", "UTF-8"}));
  EXPECT_TRUE(refused({.stop = {"a"}}, {"stop", "vocabulary"}));
  EXPECT_TRUE(refused({.stop_token_ids = {-1}}, {"stop_token_ids", "-1"}));
  EXPECT_TRUE(refused({.stop_token_ids = {4}}, {"stop_token_ids", "id 4", "4 tokens"}));
  EXPECT_TRUE(
      refused({.logprob_level = LogprobLevel::tokens, .top_logprobs = 21}, {"top_logprobs", "21"}));
  EXPECT_TRUE(refused({.top_logprobs = 2}, {"top_logprobs", "logprob_level"}));
}

TEST(DecodeStateful, RefusesAnEmptyForwardPass) {
  EXPECT_TRUE(test::throws<InputError>([] { return decode_stateful({}, {}, {}); }, {"forward"}));
}

}  // namespace
}  // namespace nextok
