#include "decode/vocabulary/dry_breakers.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "decode/window_models.h"
#include "support/expect_error.h"
#include "support/random.h"

namespace nextok::breakers_test {
namespace {

using test::Tokens;

TokenSequences spelled(const std::vector<std::string>& breakers,
                       const std::vector<std::string>& tokens) {
  TokenSequences sequences =
      decoding::tokenize_breakers(breakers, test::vocabulary_of(tokens))->sequences();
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

std::vector<std::string> random_words(test::Random& random, std::size_t count,
                                      std::size_t longest) {
  std::vector<std::string> words(count);
  for (std::string& word : words) {
    word.resize(1 + random.below(longest));
    std::ranges::generate(word, [&] { return random.one_of({'a', 'b', 'c'}); });
  }
  return words;
}

// A token and then the longest tokens that spell `rest`, or nothing if they do not.
Tokens head_and_rest(Token head, std::string rest, const std::vector<std::string>& tokens) {
  Tokens sequence = {head};
  while (!rest.empty()) {
    std::pair<std::size_t, Token> longest = {0, 0};
    for (std::size_t id = 0; id < tokens.size(); ++id) {
      if (rest.starts_with(tokens[id])) {
        longest = std::max(longest, {tokens[id].size(), static_cast<Token>(id)});
      }
    }
    if (longest.first == 0) {
      return {};
    }
    sequence.push_back(longest.second);
    rest.erase(0, longest.first);
  }
  return sequence;
}

TEST(Breakers, TogetherTheyAreWhatEachIsAlone) {
  test::Random random(1);
  for (int round = 0; round < 300; ++round) {
    const std::vector<std::string> tokens = random_words(random, 30, 4);
    const std::vector<std::string> breakers = random_words(random, 6, 5);
    std::set<Tokens> wanted;
    for (const std::string& breaker : breakers) {
      for (std::size_t id = 0; id < tokens.size(); ++id) {
        const bool holds = tokens[id].find(breaker) != std::string::npos;
        for (std::size_t size = 1; size <= breaker.size(); ++size) {
          if (holds ? size == breaker.size() : tokens[id].ends_with(breaker.substr(0, size))) {
            wanted.insert(head_and_rest(static_cast<Token>(id), breaker.substr(size), tokens));
          }
        }
      }
    }
    wanted.erase(Tokens());
    const TokenSequences got = spelled(breakers, tokens);
    ASSERT_EQ(std::set(got.begin(), got.end()), wanted) << round;
  }
}

TEST(Breakers, TheirTableGrowsWithTheVocabularyAndNotWithTheirNumber) {
  std::vector<std::string> tokens = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
  while (tokens.size() < 262'144) {
    tokens.push_back("t" + std::to_string(tokens.size()) + "e");
  }
  std::vector<std::string> breakers;
  while (breakers.size() < 256) {
    breakers.push_back("e" + std::to_string(100 + breakers.size()) + std::string(36, '7'));
  }
  const auto table = decoding::tokenize_breakers(breakers, test::vocabulary_of(tokens));
  EXPECT_EQ(table->heads().size(), tokens.size() - 10);
  Tokens history = {99'999, 3, 5, 5};
  history.resize(41, 7);
  EXPECT_EQ(table->longest_match(history), 40U);
  history[3] = 6;
  EXPECT_EQ(table->longest_match(history), 0U);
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
