#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "decode/toy_models.h"
#include "support/expect_error.h"

namespace nextok {
namespace {

using test::decode_inline;
using test::ScriptedModel;
using test::Tokens;
using Strings = std::vector<std::string>;

Vocabulary mixed_vocabulary() {
  return test::vocabulary_of({"a", " b", "c\n", "\td", "\u00A0", "\u2028", "<|bos|>", "<unused>",
                              "<end>", "<|think|>", "\n<tool>"},
                             {.markers = {"<|think|>", "", "\n<tool>", ""}});
}

Strings allowed_spellings(PickState& state, const Vocabulary& vocabulary) {
  Strings spellings;
  const TokenMask mask = state.mask(100);
  for (Token token = 0; token < 100; ++token) {
    if (allows(mask, static_cast<std::size_t>(token))) {
      spellings.emplace_back(vocabulary.bytes(token));
    }
  }
  return spellings;
}

TEST(Masks, EndTokensAndMarkersStayUnderEveryControl) {
  const Vocabulary vocabulary = mixed_vocabulary();
  PickState plain({.vocabulary = vocabulary});
  EXPECT_EQ(
      allowed_spellings(plain, vocabulary),
      (Strings{"a", " b", "c\n", "\td", "\u00A0", "\u2028", "<end>", "<|think|>", "\n<tool>"}));
  EXPECT_FALSE(plain.mask_varies());

  PickState strict({.settings = {.single_line = true, .force_word_continuation = true},
                    .vocabulary = vocabulary});
  EXPECT_EQ(allowed_spellings(strict, vocabulary),
            (Strings{"a", "<end>", "<|think|>", "\n<tool>"}));
  Picked first = {.token = 0};
  strict.advance(first);
  EXPECT_EQ(allowed_spellings(strict, vocabulary),
            (Strings{"a", " b", "\td", "\u00A0", "<end>", "<|think|>", "\n<tool>"}));
}

TEST(Masks, ControlUnusedAndPaddingIdsAreNeverPickedHoweverHighTheirLogits) {
  const DecodeResult result =
      decode_inline(ScriptedModel(70, {6, 7, 11, 69, 1, 9, 8}), {.vocabulary = mixed_vocabulary()});
  EXPECT_EQ(result.tokens, (Tokens{0, 0, 0, 0, 1, 9}));
  EXPECT_EQ(result.end_token, 8);
}

TEST(Masks, ALineBreakCanBeMaskedOrEndTheReply) {
  const ScriptedModel model(11, {1, 2, 1, 8});
  EXPECT_EQ(decode_inline(ScriptedModel(model),
                          {.settings = {.single_line = true}, .vocabulary = mixed_vocabulary()})
                .text,
            " ba b");
  EXPECT_EQ(decode_inline(ScriptedModel(model), {.settings = {.stop_at_line_break = true},
                                                 .vocabulary = mixed_vocabulary()})
                .text,
            " bc");
}

TEST(Masks, ThoseThatReadBytesNeedAVocabulary) {
  EXPECT_TRUE(
      test::throws<SettingError>([] { return PickState({.settings = {.single_line = true}}); },
                                 {"single_line", "vocabulary"}));
}

TEST(LikelyEnd, IsReportedForEachStepAndCanStopTheReply) {
  DecodeRequest request = {.sampling = {.logit_bias = {{0, -20}}},
                           .settings = {.max_tokens = 4},
                           .vocabulary = test::letters(3)};
  const ScriptedModel model(3, {2, 0, 0, 2});
  std::vector<bool> flags;
  const DecodeCallbacks callbacks = {.on_row = [&](const Picked& picked, Logits, TokenMask) {
    flags.push_back(picked.end_was_best);
  }};
  EXPECT_EQ(decode_inline(ScriptedModel(model), request, callbacks).text, "baab");
  EXPECT_EQ(flags, (std::vector{false, true, true, false}));

  request.settings.stop_at_likely_end = true;
  EXPECT_EQ(decode_inline(ScriptedModel(model), request).text, "b");
  request.settings.min_tokens = 2;
  const DecodeResult held_off = decode_inline(ScriptedModel(model), request);
  EXPECT_EQ(held_off.text, "ba");
  EXPECT_EQ(held_off.finish_reason, FinishReason::end_token);
}

TEST(LikelyEnd, NeverOverridesABan) {
  for (const SamplingSettings& sampling :
       {SamplingSettings{.banned_tokens = {0}}, SamplingSettings{.logit_bias = {{0, kBanBias}}}}) {
    const DecodeRequest request = {.sampling = sampling,
                                   .settings = {.max_tokens = 3, .stop_at_likely_end = true},
                                   .vocabulary = test::letters(3)};
    EXPECT_EQ(decode_inline(ScriptedModel(3, {2, 0, 2}), request).text, "bab");
  }
}

TEST(LikelyEnd, CarriesItsOwnLogprobAndNotTheDrawnTokens) {
  PickState picks({.sampling = {.logit_bias = {{0, -20}}},
                   .settings = {.stop_at_likely_end = true, .logprob_level = LogprobLevel::tokens},
                   .vocabulary = test::letters(2)});
  const Picked picked = picks.pick(std::vector{std::log(0.75F), std::log(0.25F)});
  EXPECT_EQ(picked.token, 0);
  EXPECT_NEAR(picked.raw.logprob, std::log(0.75), 1e-5);
}

}  // namespace
}  // namespace nextok
