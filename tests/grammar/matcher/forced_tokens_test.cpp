// Text that a grammar leaves no choice about: its tokens, and its drafts.

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "decode/window_models.h"
#include "nextok/grammar.h"

namespace nextok::test::forced {
namespace {

const std::vector<std::string> kWords = {"{\"",  "first", "_name", "_na",
                                         "last", "\":",   "\":\"", "\",\""};

// The end token, each ASCII character, and then the words.
const Vocabulary& words() {
  static const Vocabulary vocabulary = [] {
    std::vector<TokenInfo> tokens = {{"<end>", TokenKind::end}};
    for (int byte = 1; byte < 128; ++byte) {
      tokens.push_back({std::string(1, static_cast<char>(byte))});
    }
    for (const std::string& word : kWords) {
      tokens.push_back({word});
    }
    return Vocabulary(tokens);
  }();
  return vocabulary;
}

std::vector<Token> longest_first(std::string_view text) {
  std::vector<Token> tokens;
  while (!text.empty()) {
    Token best = static_cast<std::uint8_t>(text[0]);
    for (Token token = 128; std::cmp_less(token, words().size()); ++token) {
      const std::string_view word = words().text(token);
      best = text.starts_with(word) && word.size() > words().text(best).size() ? token : best;
    }
    text.remove_prefix(words().text(tokens.emplace_back(best)).size());
  }
  return tokens;
}

std::shared_ptr<Matcher> matcher_of(const Grammar& grammar) {
  return std::make_shared<Matcher>(grammar, TokenIndex(words(), longest_first));
}

std::vector<Token> forced_after(const std::string& pattern, std::string_view text) {
  const auto matcher = matcher_of(Grammar::from_regex(pattern));
  for (const Token token : longest_first(text)) {
    matcher->advance(token);
  }
  const std::span<const Token> tokens = matcher->forced_tokens();
  return {tokens.begin(), tokens.end()};
}

TEST(ForcedTokens, AreTheTokenizersLessThoseThatALongerOneCouldReplace) {
  EXPECT_EQ(forced_after(R"(first_name":\d)", ""), longest_first("first_name\":"));
  EXPECT_EQ(forced_after(R"(first_name": ?")", ""), longest_first("first_name"));
  EXPECT_EQ(forced_after("first_nam[ex]", ""), longest_first("first"));
  EXPECT_EQ(forced_after("first_nam[xy]", ""), longest_first("first_nam"));
  EXPECT_EQ(forced_after("(first|last)_name", "last"), longest_first("_name"));
  EXPECT_EQ(forced_after("(first|_)name", "_"), longest_first("name"));
  EXPECT_EQ(forced_after("last(_name)?", "last"), std::vector<Token>());
}

TEST(ForcedTokens, NeedAnEncoderThatKeepsTheText) {
  const Grammar grammar = Grammar::from_regex("first");
  EXPECT_TRUE(Matcher(grammar, TokenIndex(words())).forced_tokens().empty());
  const auto changes = [](std::string_view /*text*/) { return longest_first("last"); };
  EXPECT_TRUE(Matcher(grammar, TokenIndex(words(), changes)).forced_tokens().empty());
}

std::vector<float> row_after(std::span<const Token> reply) {
  return hashed_row(reply, words().size());
}

DecodeRequest request_with(std::uint64_t seed) {
  const Grammar grammar =
      Grammar::from_json_schema(R"({"required": ["first_name_name", "last_name"],
      "additionalProperties": {"type": "string", "maxLength": 2}})");
  return {.sampling = {.temperature = 1, .repetition_penalty = 1.3, .seed = seed},
          .settings = {.max_tokens = 200, .logprob_level = LogprobLevel::tokens},
          .vocabulary = words(),
          .constraints = {matcher_of(grammar)}};
}

TEST(ForcedTokens, AreDraftedAndLeaveTheReplyAsItWas) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const DecodeResult plain = ToyTarget(row_after, true).run(request_with(seed), {});
    EXPECT_FALSE(std::ranges::search(plain.tokens, longest_first("first_name_name")).empty());
    EXPECT_EQ(plain.drafted, 0);
    const DecodeResult drafted =
        ToyTarget(row_after, true).run(request_with(seed), {.drafter = lookup_drafter()});
    EXPECT_EQ(drafted.tokens, plain.tokens);
    EXPECT_TRUE(drafted.logprobs == plain.logprobs);
    EXPECT_GE(drafted.accepted, 5);
  }
}

TEST(ForcedTokens, ThatAreBannedAreSpelledInOthers) {
  DecodeRequest request = request_with(1);
  request.sampling.banned_tokens = longest_first("_name");
  const DecodeResult result =
      ToyTarget(row_after, true).run(request, {.drafter = lookup_drafter()});
  EXPECT_NE(result.text.find("first_name_name"), std::string::npos);
  EXPECT_EQ(std::ranges::count(result.tokens, request.sampling.banned_tokens[0]), 0);
}

}  // namespace
}  // namespace nextok::test::forced
