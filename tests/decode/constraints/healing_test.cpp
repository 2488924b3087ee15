#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "decode/toy_models.h"
#include "support/expect_error.h"

namespace nextok {
namespace {

using Strings = std::vector<std::string>;

class Healing : public testing::Test {
 protected:
  [[nodiscard]] test::Tokens ids(const Strings& spellings) const {
    test::Tokens tokens;
    for (const std::string& spelling : spellings) {
      tokens.push_back(static_cast<Token>(std::ranges::find(words_, spelling) - words_.begin()));
    }
    return tokens;
  }

  [[nodiscard]] DecodeRequest healed(const Strings& prompt, DecodeSettings settings = {},
                                     const SamplingSettings& sampling = {}) const {
    settings.token_healing = true;
    DecodeRequest request = {
        .prompt = ids(prompt),
        .sampling = sampling,
        .settings = settings,
        .vocabulary = test::vocabulary_of(words_, {test::think_markers(), true})};
    heal(request);
    return request;
  }

  // The model wants the tokens of `wish` in turn, and then to end. Failing that, the lowest id.
  [[nodiscard]] DecodeResult reply(const DecodeRequest& request, Strings wish) const {
    wish.emplace_back("<end>");
    return test::decode_inline(test::ScriptedModel(words_.size(), ids(wish)), request);
  }

 private:
  Strings words_ = {"<end>", "<|fim|>", "<think>", "<think>ing", "Five",   ",",
                    " Four", " Three",  " Th",     "re",         "rest",   "e",
                    " ",     " T",      " Two",    "\n  ",       "\n    ", "\n  \n",
                    "x",     "caf",     "\xC3",    "\xA9",       "\u00E9", "\xF0\x9F",
                    "\x98",  "\x80",    "r",       "\n   ",      "\n     "};
};

TEST_F(Healing, BacksOverSeveralTokensAndEmitsOnlyWhatIsNew) {
  const DecodeRequest request = healed({"Five", ",", " Four", ",", " Th", "re"});
  EXPECT_EQ(request.prompt, ids({"Five", ",", " Four", ","}));
  EXPECT_EQ(request.replay, ids({" Th", "re"}));
  EXPECT_EQ(reply(request, {" Three", ",", " Two"}).text, "e, Two");
  EXPECT_EQ(reply(request, {" Th", "rest"}).text, "st");
  EXPECT_EQ(reply(request, {" Th", "re", " Two"}).text, " Two");
}

TEST_F(Healing, OnlyTokensThatAgreeAndEndAtASplitOrPastTheTextAreAllowed) {
  const DecodeRequest request = healed({",", " Th", "re"});
  for (const char* wish : {" Two", "<end>", " T", " "}) {
    EXPECT_EQ(reply(request, {wish}).tokens, ids({" Three"})) << wish;
  }
  EXPECT_EQ(reply(healed({",", "re"}), {"r", "e"}).tokens.front(), ids({"re"}).front());
}

TEST_F(Healing, ATrailingSpaceJoinsTheNextWord) {
  EXPECT_EQ(reply(healed({"Five", ",", " "}), {" Four"}).text, "Four");
  EXPECT_EQ(reply(healed({"<|fim|>", " "}), {" Four"}).text, "Four");
}

TEST_F(Healing, IndentationIsReplayedEvenOnASingleLine) {
  const Strings prompt = {"x", "\n  "};
  EXPECT_EQ(reply(healed(prompt, {.stop_at_line_break = true}), {"\n    ", "x", "\n  "}).text,
            "  x");
  EXPECT_EQ(reply(healed(prompt, {.single_line = true}), {"\n  \n", "x"}).text, "x");
}

TEST_F(Healing, AForcedContinuationJudgesTheFirstNewByte) {
  const DecodeRequest request =
      healed({"x", "\n  "}, {.min_tokens = 1, .force_word_continuation = true});
  EXPECT_EQ(reply(request, {"\n    ", " Two", " Two"}).text, "<think> Two");
}

TEST_F(Healing, TokensThatOnlyReplaySpendNoBudget) {
  const Strings prompt = {",", " Th", "re"};
  const Strings wish = {" Th", "re", " Two", ",", "x"};
  DecodeRequest request = healed(prompt, {.max_tokens = 1});
  EXPECT_EQ(reply(request, wish).text, " Two");
  EXPECT_EQ(reply(request, wish).replayed_tokens, 2U);
  EXPECT_EQ(reply(request, {" Three", ","}).text, "e") << "one that adds a byte is spent";
  EXPECT_TRUE(reply(healed(prompt, {.max_tokens = 0}), wish).tokens.empty());
  test::ScriptedModel model(request.vocabulary.size(), ids(wish));
  EXPECT_EQ(decode_stateful(std::ref(model), model.logits(), request), ids({" Th", "re", " Two"}));
  request.max_reply_length = 2;
  EXPECT_EQ(reply(request, wish).tokens, ids({" Th", "re"}));
}

TEST_F(Healing, TokensThatOnlyReplayDoNotCountForMinTokens) {
  const DecodeRequest request = healed({",", " Th", "re"}, {.min_tokens = 1, .stop = {","}});
  EXPECT_EQ(reply(request, {" Th", "re"}).tokens.size(), 3U);
  EXPECT_EQ(reply(request, {" Th", "re", ",", "x", ","}).text, ",x");
}

TEST_F(Healing, ACharacterThatThePromptCutsLeavesWhole) {
  const DecodeResult accent = reply(healed({"caf", "\xC3"}), {"\u00E9", ","});
  EXPECT_EQ(accent.text, "\u00E9,");
  EXPECT_EQ(accent.replaced_bytes, 1U);
  const DecodeResult emoji = reply(healed({"x", "\xF0\x9F", "\x98"}), {"\xF0\x9F", "\x98", "\x80"});
  EXPECT_EQ(emoji.text, "\U0001F600");
  EXPECT_EQ(emoji.replaced_bytes, 3U);
}

TEST_F(Healing, NeverBacksOverAControlTokenAMarkerOrTheFirstToken) {
  for (const Strings& prompt :
       std::vector<Strings>{{" Th", "<|fim|>"}, {"x", "<think>"}, {" Th"}, {"x", ","}}) {
    EXPECT_EQ(healed(prompt).prompt, ids(prompt));
  }
  EXPECT_EQ(healed({" Th", "<|fim|>", "re"}).replay_bytes(), "re");
}

TEST_F(Healing, AStopTokenInThePromptDoesNotEndTheReply) {
  const DecodeRequest request = healed({"x", "\n  "}, {.stop_token_ids = ids({"\n  "})});
  EXPECT_EQ(reply(request, {"x", "\n  "}).text, "x");
  // This one is not in the prompt, but could spell its indentation less the last space.
  const DecodeRequest deeper = healed({"x", "\n    "}, {.stop_token_ids = ids({"\n   "})});
  EXPECT_EQ(reply(deeper, {"\n   ", "x"}).text, "x");
}

TEST_F(Healing, ABannedTokenInThePromptIsNotForcedToGrow) {
  const Token typed = ids({"re"}).front();
  for (const SamplingSettings& sampling : {SamplingSettings{.banned_tokens = {typed}},
                                           SamplingSettings{.logit_bias = {{typed, kBanBias}}}}) {
    EXPECT_EQ(reply(healed({",", "re"}, {}, sampling), {" Two"}).text, " Two");
  }
}

TEST_F(Healing, TheSettingWithoutTheCallIsRefused) {
  DecodeRequest request = healed({"x", " Th"});
  heal(request);
  EXPECT_EQ(request.replay_bytes(), " Th");
  request.replay.reset();
  EXPECT_TRUE(
      test::throws<SettingError>([&] { return PickState(request); }, {"token_healing", "heal("}));
}

}  // namespace
}  // namespace nextok
