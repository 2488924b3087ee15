// Merging in windows, against the definition of byte-pair encoding.

#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "support/random.h"
#include "tokenizer/byte_bpe.h"

namespace nextok::test::merging {
namespace {

using Words = std::vector<std::string>;
using Rank = std::function<std::optional<int>(const std::string& left, const std::string& right)>;

Words merge_slowly(const std::string& word, const Rank& rank_of) {
  Words parts;
  for (const char letter : word) {
    parts.emplace_back(1, letter);
  }
  for (;;) {
    std::optional<std::pair<int, std::size_t>> best;
    for (std::size_t at = 0; at + 1 < parts.size(); ++at) {
      if (const auto rank = rank_of(parts[at], parts[at + 1]);
          rank && (!best || *rank < best->first)) {
        best = {*rank, at};
      }
    }
    if (!best) {
      return parts;
    }
    parts[best->second] += parts[best->second + 1];
    parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(best->second) + 1);
  }
}

Words spelled(const tokenizer::Pipeline& tokenizer, const std::string& text) {
  Words parts;
  for (const Token token : tokenizer.encode(text)) {
    parts.emplace_back(tokenizer.bytes(token));
  }
  return parts;
}

// Pairs of known words in a random order, which no training would give.
std::vector<std::pair<std::string, std::string>> random_pairs(Random& random) {
  Words known = {"a", "b"};
  std::vector<std::pair<std::string, std::string>> pairs;
  while (pairs.size() < 40) {
    const std::pair pair(known[random.below(known.size())], known[random.below(known.size())]);
    if (pair.first.size() + pair.second.size() < 10) {
      known.push_back(pair.first + pair.second);
      pairs.insert(pairs.begin() + static_cast<std::ptrdiff_t>(random.below(pairs.size() + 1)),
                   pair);
    }
  }
  return pairs;
}

void expect_the_definitions_tokens(const tokenizer::Pipeline& tokenizer, const Rank& rank_of,
                                   Random& random) {
  for (const std::size_t size : {2, 3, 3, 4, 5, 7, 9, 30, 257, 700}) {
    std::string word;
    while (word.size() < size) {
      word += repeat(random.one_of({"a", "b", "ab"}), random.one_in(9) ? 1 + size / 4 : 1);
    }
    const Words expected = merge_slowly(word, rank_of);
    ASSERT_EQ(spelled(tokenizer, word), expected);
    ASSERT_EQ(spelled(tokenizer, word), expected) << "once whole words are known";
  }
}

TEST(Merging, FollowsTheRanksOfPairs) {
  Random random(1);
  for (int trial = 0; trial < 20; ++trial) {
    ByteBpe vocabulary;
    std::map<std::pair<std::string, std::string>, int> ranks;
    for (const auto& pair : random_pairs(random)) {
      vocabulary.merge(pair.first, pair.second);
      ranks.emplace(pair, ranks.size());
    }
    const auto rank_of = [&](const std::string& left, const std::string& right) {
      const auto found = ranks.find({left, right});
      return found == ranks.end() ? std::nullopt : std::optional(found->second);
    };
    expect_the_definitions_tokens(vocabulary.tokenizer(), rank_of, random);
  }
}

TEST(Merging, FollowsTheScoresOfTokensAndBreaksTiesToTheLeft) {
  Random random(2);
  for (int trial = 0; trial < 20; ++trial) {
    std::map<std::string, int> ranks = {{"a", 0}, {"b", 0}};
    for (const auto& [left, right] : random_pairs(random)) {
      ranks[left + right] = static_cast<int>(random.below(9)) - 4;
    }
    tokenizer::Definition definition = {.alphabet = tokenizer::Alphabet::sentencepiece};
    for (const auto& [word, rank] : ranks) {
      definition.spellings.push_back(word);
      definition.types.push_back(gguf::TokenType::normal);
      definition.scores.push_back(-static_cast<float>(rank));
    }
    const auto rank_of = [&](const std::string& left, const std::string& right) {
      const auto found = ranks.find(left + right);
      return found == ranks.end() ? std::nullopt : std::optional(found->second);
    };
    expect_the_definitions_tokens(tokenizer::Pipeline(definition), rank_of, random);
  }
}

// Each pair of neighbours outranks the one before it, so the last letter decides every token.
TEST(Merging, GoesBackAsFarAsALaterWindowReaches) {
  tokenizer::Definition definition = {.alphabet = tokenizer::Alphabet::sentencepiece};
  const auto add = [&](const std::string& spelling, std::size_t score) {
    definition.spellings.push_back(spelling);
    definition.types.push_back(gguf::TokenType::normal);
    definition.scores.push_back(static_cast<float>(score));
  };
  Words letters(401);
  for (std::size_t at = 0; at < letters.size(); ++at) {
    base::append_utf8(letters[at], static_cast<char32_t>(0x4E00 + at));
    add(letters[at], 0);
    if (at != 0) {
      add(letters[at - 1] + letters[at], at);
    }
  }
  Words expected = {letters[0]};
  std::string text = letters[0];
  for (std::size_t at = 1; at < letters.size(); at += 2) {
    text += expected.emplace_back(letters[at] + letters[at + 1]);
  }
  EXPECT_EQ(spelled(tokenizer::Pipeline(definition), text), expected);
}

}  // namespace
}  // namespace nextok::test::merging
