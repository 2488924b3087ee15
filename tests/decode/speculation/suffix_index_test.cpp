#include "decode/speculation/suffix_index.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "support/random.h"

namespace nextok::suffix_index_test {
namespace {

using decoding::SuffixIndex;

// The longest suffix that also ends earlier, at the first place where it does.
std::pair<std::size_t, std::size_t> match_by_search(std::span<const Token> tokens) {
  std::pair<std::size_t, std::size_t> best = {0, 0};
  for (std::size_t end = 1; end < tokens.size(); ++end) {
    const auto earlier = tokens.first(end);
    const auto length = static_cast<std::size_t>(
        std::mismatch(earlier.rbegin(), earlier.rend(), tokens.rbegin()).first - earlier.rbegin());
    if (length > best.first) {
      best = {length, end};
    }
  }
  return best;
}

void grow(SuffixIndex& index, std::vector<Token>& tokens, test::Random& random, std::size_t kinds) {
  for (std::size_t left = random.below(100); left != 0; --left) {
    index.push(tokens.emplace_back(static_cast<Token>(random.below(kinds))));
    const auto [length, end] = index.longest_match();
    ASSERT_EQ(std::pair(length, end), match_by_search(tokens));
    ASSERT_EQ(index.size(), tokens.size());
  }
}

TEST(SuffixIndex, SeveralGoOnFromOneBaseAsIfEachWereAlone) {
  test::Random random(1);
  for (std::size_t round = 0; round < 200; ++round) {
    const std::size_t kinds = 1 + round % 6;
    std::vector<Token> prompt;
    const auto base = std::make_shared<SuffixIndex>();
    grow(*base, prompt, random, kinds);
    for (int choice = 0; choice < 3; ++choice) {
      std::vector<Token> tokens = prompt;
      SuffixIndex index(base);
      grow(index, tokens, random, kinds);
    }
  }
}

}  // namespace
}  // namespace nextok::suffix_index_test
