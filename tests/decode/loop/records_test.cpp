#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "decode/toy_models.h"

namespace nextok {
namespace {

using test::decode_inline;
using test::ScriptedModel;

TEST(Records, HoldRawAndPolicyScores) {
  const std::vector<float> row = {std::log(0.5F), std::log(0.25F), std::log(0.125F),
                                  std::log(0.125F)};
  InlineExecutor executor([&](Token) { return Logits(row); });
  const DecodeResult result = decode(
      executor, row,
      {.sampling = {.temperature = 1, .top_k = 2, .banned_tokens = {0}, .seed = 1},
       .settings = {.max_tokens = 30, .logprob_level = LogprobLevel::tokens, .top_logprobs = 3},
       .vocabulary = test::letters(4)});
  const LogprobReport& report = result.logprobs.value();
  ASSERT_EQ(report.tokens.size(), 30U);
  double sum = 0;
  for (std::size_t i = 0; i < report.count; ++i) {
    const TokenRecord& record = report.tokens[i];
    const bool is_a = result.tokens[i] == 1;
    EXPECT_EQ(record.token, result.tokens[i]);
    EXPECT_EQ(record.bytes, is_a ? "a" : "b");
    EXPECT_NEAR(record.raw.logprob, std::log(is_a ? 0.25 : 0.125), 1e-6);
    EXPECT_NEAR(record.policy.logprob, std::log(is_a ? 2.0 / 3 : 1.0 / 3), 1e-6);
    sum += record.raw.logprob;
  }
  const TokenRecord& first = report.tokens.front();
  EXPECT_NEAR(first.raw.entropy, 1.75 * std::log(2), 1e-6);
  EXPECT_NEAR(first.policy.entropy, std::log(3) - std::log(2) * 2 / 3, 1e-6);
  EXPECT_NEAR(first.raw.margin, std::log(2), 1e-6);
  EXPECT_NEAR(first.policy.margin, std::log(2), 1e-6);
  ASSERT_EQ(first.raw.alternatives.size(), 3U);
  EXPECT_EQ(first.raw.alternatives[0].bytes, "<end>");
  EXPECT_EQ(first.policy.alternatives.size(), 2U);
  EXPECT_NEAR(report.raw.mean, sum / 30, 1e-9);
  EXPECT_NEAR(report.raw.min, std::log(0.125), 1e-6);
  EXPECT_NEAR(report.policy.min, std::log(1.0 / 3), 1e-6);
}

TEST(Records, CapturingChangesNoPickAndASummaryHasNoTokens) {
  DecodeRequest request = {.sampling = {.temperature = 0.9, .top_p = 0.9, .seed = 3},
                           .settings = {.max_tokens = 60}};
  const DecodeResult off = decode_inline(test::HashedModel(3000), request);
  request.settings.logprob_level = LogprobLevel::summary;
  const DecodeResult summary = decode_inline(test::HashedModel(3000), request);
  EXPECT_FALSE(off.logprobs);
  EXPECT_EQ(summary.tokens, off.tokens);
  EXPECT_EQ(summary.logprobs.value().count, 60U);
  EXPECT_TRUE(summary.logprobs.value().tokens.empty());
  EXPECT_TRUE(summary.warnings.empty());

  request.sampling.top_p_prefilter = 2;
  const DecodeResult exact = decode_inline(test::HashedModel(3000), request);
  EXPECT_EQ(exact.tokens, off.tokens);
  ASSERT_EQ(exact.warnings.size(), 1U);
  EXPECT_TRUE(exact.warnings[0].starts_with("top_p_prefilter 2"));
  request.settings.logprob_level = LogprobLevel::off;
  EXPECT_NE(decode_inline(test::HashedModel(3000), request).tokens, off.tokens);
}

TEST(Records, AnEmojiOfFourTokensKeepsItsRealBytes) {
  const std::vector<std::string> bytes = {"\xF0", "\x9F", "\x98", "\x80"};
  std::vector<std::string> pieces;
  std::vector<std::string> recorded;
  decode_inline(
      ScriptedModel(4, {0, 1, 2, 3}),
      {.settings = {.max_tokens = 4, .logprob_level = LogprobLevel::tokens},
       .vocabulary = test::vocabulary_of(bytes)},
      {.on_token = [&](Token, const TokenRecord* record) { recorded.push_back(record->bytes); },
       .on_text = [&](const TextPiece& piece) { pieces.emplace_back(piece.text); }});
  EXPECT_EQ(pieces, std::vector<std::string>{"\U0001F600"});
  EXPECT_EQ(recorded, bytes);
}

TEST(Records, ThoseOfTheVisibleRegionSpellTheAnswer) {
  const std::vector<std::string> words = {"<end>", "<th", "ink>",   "</think>", "\n",
                                          "\n\n",  " ",   "Answer", "."};
  const auto visible = [&](const test::Tokens& script, DecodeSettings settings) {
    settings.logprob_level = LogprobLevel::tokens;
    const DecodeResult result =
        decode_inline(ScriptedModel(words.size(), script),
                      {.settings = settings,
                       .vocabulary = test::vocabulary_of(words, {.markers = test::think_markers()}),
                       .region = Region::reasoning});
    std::string text;
    for (const TokenRecord& record : result.logprobs.value().tokens) {
      text += record.region == Region::visible ? record.bytes : "";
    }
    return text;
  };
  EXPECT_EQ(visible({3, 5, 7, 8, 0}, {.stop = {"\n\n"}}), "Answer.");
  EXPECT_EQ(visible({3, 6, 4, 4, 7, 8, 0}, {.stop_at_line_break = true}), "Answer.");
  EXPECT_EQ(visible({3, 5, 6, 7, 5, 8, 0}, {}), " Answer\n\n.") << "indentation is the answer's";
  EXPECT_EQ(visible({3, 1, 2, 3, 5, 7, 0}, {}), "<thAnswer") << "an opener is no answer";
}

TEST(Records, ReasoningIsRedactedUnlessItIsAskedFor) {
  DecodeRequest request = {
      .prompt = {0},
      .settings = {.max_tokens = 6, .logprob_level = LogprobLevel::tokens, .top_logprobs = 2},
      .vocabulary =
          test::vocabulary_of({"<think>", "secret", "</th", "ink>So", "yes", "<tool>", "{"},
                              {.markers = test::think_markers()})};
  const ScriptedModel model(7, {1, 2, 3, 4, 5, 6});
  const LogprobReport hidden = decode_inline(ScriptedModel(model), request).logprobs.value();
  request.settings.reveal_reasoning = true;
  const LogprobReport shown = decode_inline(ScriptedModel(model), request).logprobs.value();

  const std::vector<Region> regions = {Region::reasoning, Region::reasoning, Region::reasoning,
                                       Region::visible,   Region::tool_call, Region::tool_call};
  for (std::size_t i = 0; i < regions.size(); ++i) {
    TokenRecord expected = shown.tokens.at(i);
    EXPECT_EQ(expected.region, regions[i]);
    EXPECT_EQ(expected.token, i + 1);
    EXPECT_EQ(expected.raw.alternatives.size(), 2U);
    if (regions[i] == Region::reasoning) {
      expected.token.reset();
      expected.bytes.clear();
      expected.raw.alternatives.clear();
      expected.policy.alternatives.clear();
    }
    EXPECT_EQ(hidden.tokens.at(i), expected);
  }
}

}  // namespace
}  // namespace nextok
