// What the code assumes of every splitting rule.

#include <gtest/gtest.h>

#include <set>

#include "base/utf8.h"
#include "support/random.h"
#include "tokenizer/split/splitter.h"

namespace nextok::test::splitting {
namespace {

using Words = std::vector<std::string>;

std::set<const tokenizer::SplitRule*> all_rules() {
  std::set<const tokenizer::SplitRule*> rules;
  for (const tokenizer::NamedRule& named : tokenizer::named_rules()) {
    rules.insert(named.rule);
  }
  return rules;
}

Words split(const tokenizer::CompiledRule& rule, std::string_view text) {
  tokenizer::PaddedText padded;
  Words words;
  tokenizer::Splitter(rule).split(padded.assign([&](std::string& out) { out += text; }),
                                  [&](std::string_view word) { words.emplace_back(word); });
  return words;
}

std::string random_text(Random& random) {
  std::string text;
  for (int part = 0; part < 12; ++part) {
    text += random.one_of({"a",      "s",  "word",   "abcdefghijklmnopq",
                           "Z",      "'",  "'s",     " ",
                           " ",      " ",  ",",      ".",
                           "/",      "`",  "{",      "7",
                           "\n",     "\r", "\t",     "\x01",
                           "é",      "É",  "語",     "の",
                           "・",     "。", "\u0301", "\u00A0",
                           "\u180E", "🙂"});
  }
  return text;
}

TEST(SplitRules, TakeTheShortcutOnlyWhereThePatternAgrees) {
  Random random(1);
  for (const tokenizer::SplitRule* rule : all_rules()) {
    const tokenizer::CompiledRule quick(*rule);
    const tokenizer::CompiledRule plain(*rule, /*takes_shortcut=*/false);
    for (int trial = 0; trial < 3000; ++trial) {
      const std::string text = random_text(random);
      ASSERT_EQ(split(quick, text), split(plain, text)) << rule->front();
    }
  }
}

TEST(SplitRules, EndAWordWhereAKeystrokeMayCut) {
  Random random(2);
  for (const tokenizer::SplitRule* rule : all_rules()) {
    const tokenizer::CompiledRule compiled(*rule);
    int cuts = 0;
    for (int trial = 0; trial < 2000; ++trial) {
      const std::string text = random_text(random);
      for (std::size_t at = 1; at < text.size(); ++at) {
        if (!base::is_continuation(text[at]) && tokenizer::every_rule_splits(text, at)) {
          Words parts = split(compiled, text.substr(0, at));
          std::ranges::move(split(compiled, text.substr(at)), std::back_inserter(parts));
          ASSERT_EQ(parts, split(compiled, text)) << rule->front();
          ++cuts;
        }
      }
    }
    EXPECT_GT(cuts, 2000);
  }
}

TEST(SplitRules, BackOutOfTwelveMillionSpaces) {
  const std::string text = std::string(12'000'000, ' ') + "a";
  for (const tokenizer::SplitRule* rule : all_rules()) {
    EXPECT_EQ(split(tokenizer::CompiledRule(*rule), text).at(1), " a");
  }
}

}  // namespace
}  // namespace nextok::test::splitting
