#include "engine/autocomplete/suggestion.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "decode/toy_models.h"

namespace nextok::test::suggestion_test {
namespace {

using Strings = std::vector<std::string>;

// A token, and the probabilities of its row. What they leave of 1 goes to the token "#".
struct Pick {
  std::string token;
  std::map<std::string, double> row = {};
};

struct Outcome {
  Candidate candidate;
  Strings streamed;  // For each step that was needed.
};

Outcome suggest(const std::string& typed, const std::vector<Pick>& picks,
                const CompleteOptions& options = {}) {
  std::map<std::string, Token> ids = {{"#", 0}, {typed, 0}};
  for (const auto& [token, row] : picks) {
    ids[token];
    std::ranges::for_each(row, [&](const auto& entry) { ids[entry.first]; });
  }
  Strings spellings;
  for (auto& [spelling, id] : ids) {
    id = static_cast<Token>(spellings.size());
    spellings.push_back(spelling);
  }
  const Vocabulary vocabulary = vocabulary_of(spellings);
  engine::Suggestion suggestion({.vocabulary = vocabulary, .replay = Tokens{ids[typed]}}, options,
                                std::chrono::steady_clock::now());
  Outcome outcome;
  Reply reply;
  std::string_view rest = typed;
  for (const Pick& pick : picks) {
    std::map<std::string, double> row = pick.row;
    row.emplace(pick.token, 1);
    std::vector<float> logits(ids.size(), -std::numeric_limits<float>::infinity());
    double left = 1;
    for (const auto& [spelling, probability] : row) {
      logits[static_cast<std::size_t>(ids[spelling])] = static_cast<float>(std::log(probability));
      left -= probability;
    }
    logits[static_cast<std::size_t>(ids["#"])] = static_cast<float>(std::log(std::max(left, 1e-9)));
    const std::size_t replayed = std::min(rest.size(), pick.token.size());
    Step step = {.token = ids[pick.token], .text = pick.token.substr(replayed)};
    step.finish_reason =
        &pick == &picks.back() ? std::optional(FinishReason::length) : std::nullopt;
    reply.text += step.text;
    suggestion.take(step, {vocabulary, logits, step.token, rest});
    rest.remove_prefix(replayed);
    outcome.streamed.push_back(step.text);
    if (step.finish_reason) {
      break;
    }
  }
  outcome.candidate = suggestion.finish(reply);
  return outcome;
}

Strings words_of(const Candidate& candidate) {
  Strings texts;
  std::ranges::transform(candidate.words, std::back_inserter(texts), &Word::text);
  return texts;
}

TEST(Confidence, IsConditionedOnTheTypedLetters) {
  const Pick word = {" Wednesday", {{" Wednesday", 0.009}, {" Wednesdays", 0.001}, {" Wet", 0.5}}};
  EXPECT_NEAR(suggest(" Wednesda", {word}).candidate.confidence, 0.9, 1e-5);
}

TEST(Confidence, CountsTheChanceThatTheWordEnds) {
  const Pick after = {",", {{",", 0.1}, {" a", 0.5}, {"s", 0.2}, {"'s", 0.1}, {"\xE2", 0.1}}};
  const Candidate candidate = suggest("", {{" cat", {{" cat", 0.5}}}, after}).candidate;
  EXPECT_EQ(words_of(candidate), (Strings{" cat", ","}));
  EXPECT_NEAR(candidate.confidence, 0.5 * 0.7, 1e-5);
  EXPECT_NEAR(candidate.words[1].confidence, 0.5 * 0.1, 1e-5);
}

TEST(Confidence, SumsTheSpellingsOfAWord) {
  const Pick first = {
      " in", {{" in", 0.4}, {" into", 0.2}, {" into,", 0.1}, {" intone", 0.1}, {" if", 0.1}}};
  const Pick second = {"to", {{"to", 0.5}, {"k", 0.5}}};
  EXPECT_NEAR(suggest(" i", {first, second, {" a"}}).candidate.confidence,
              (0.4 * 0.5 + 0.2 + 0.1) / 0.9, 1e-5);
}

TEST(Confidence, OfASplitThatTheModelWouldNotUseIsLow) {
  const Pick start = {" Wed", {{" Wed", 0.02}, {" Wednesday", 0.01}}};
  const Pick forced = {"nes", {{"nes", 0.001}}};
  EXPECT_NEAR(suggest(" Wednes", {start, forced, {"t"}}).candidate.confidence, 2e-5 / 0.01002,
              1e-5);
}

const std::vector<Pick> kFalling = {{" one", {{" one", 0.9}}},
                                    {",", {{",", 0.9}}},
                                    {" two", {{" two", 0.9}}},
                                    {" th", {{" th", 0.5}}},
                                    {"ree"},
                                    {" four"},
                                    {" five"},
                                    {"."}};

TEST(MinConfidence, CutsAfterTheLastWordThatReachesItAndStreamsNoMore) {
  EXPECT_EQ(words_of(suggest("", kFalling).candidate),
            (Strings{" one", ", two", " three", " four", " five", "."}));
  const auto [candidate, streamed] = suggest("", kFalling, {.min_confidence = 0.5});
  EXPECT_EQ(words_of(candidate), (Strings{" one", ", two"}));
  EXPECT_EQ(candidate.text, " one, two");
  EXPECT_EQ(candidate.reply.text, candidate.text);
  EXPECT_EQ(streamed, (Strings{"", "", " one", ", two", "", ""}));
}

TEST(MinConfidence, AWithheldCandidateKeepsItsFirstWordAndStreamsNothing) {
  const auto [candidate, streamed] = suggest("", kFalling, {.min_confidence = 0.95});
  EXPECT_EQ(candidate.text, " one");
  EXPECT_NEAR(candidate.confidence, 0.9, 1e-5);
  EXPECT_EQ(streamed, Strings(3));
}

TEST(LineLimits, CutBeforeTheLineBreak) {
  const std::vector<Pick> code = {{"a:"}, {"\r\n  "}, {"b"}, {"\n\n"}, {" "}, {"c"}, {"\nd"}};
  const auto [candidate, streamed] = suggest("", code, {.lines = {.min_indent = 2}});
  EXPECT_EQ(candidate.text, "a:\r\n  b");
  EXPECT_EQ(streamed, (Strings{"a:", "", "\r\n  b", "", "", ""}));

  using std::chrono::milliseconds;
  const auto text = [&](const LineLimits& lines) {
    return suggest("", code, {.lines = lines}).candidate.text;
  };
  EXPECT_EQ(text({.prompt_time = milliseconds(-1)}), "a:");
  EXPECT_EQ(text({.reply_time = milliseconds(-1)}), "a:");
  EXPECT_EQ(text({.prompt_time = std::chrono::hours(1), .reply_time = std::chrono::hours(1)}),
            "a:\r\n  b\n\n c\nd");
}

}  // namespace
}  // namespace nextok::test::suggestion_test
