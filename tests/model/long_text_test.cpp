#include <gtest/gtest.h>
#include <utf8proc.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "model/byte_bpe.h"
#include "model/large_stack.h"
#include "model/nfc.h"
#include "support/expect_error.h"
#include "support/random.h"

namespace nextok::test {
namespace {

using Tokens = std::vector<Token>;

constexpr auto kUnits = std::to_array<std::string_view>(
    {"z", "Z", "7", " ", "\n", "!", "\u0301", "\u8A9E", "ab ", "<|endoftext|>", "\xFF"});

std::string repeat(std::string_view unit, std::size_t times) {
  std::string text;
  for (; times != 0; --times) {
    text += unit;
  }
  return text;
}

// Runs merge into tokens of up to eight units, so a cut at a wrong place changes the ids.
model::Tokenizer merging_tokenizer(const std::string& pre) {
  ByteBpe vocabulary;
  vocabulary.merge("\xCC", "\x81");
  vocabulary.merge("\xE8", "\xAA");
  vocabulary.merge("\xE8\xAA", "\x9E");
  vocabulary.merge("a", "b");
  vocabulary.merge(" ", "ab");
  for (const std::size_t size : {1, 2, 4}) {
    for (const std::string_view unit : std::span(kUnits).first(8)) {
      vocabulary.merge(repeat(unit, size), repeat(unit, size));
    }
  }
  return vocabulary.tokenizer({{"tokenizer.ggml.pre", pre}});
}

// llama.cpp's ids for the text in one call, with all the stack that it needs.
Tokens whole(const model::Tokenizer& tokenizer, const std::string& text) {
  Tokens tokens(4 * text.size());
  model::run_with_stack(std::size_t{256} << 20U, [&] {
    tokens.resize(static_cast<std::size_t>(
        llama_tokenize(llama_model_get_vocab(tokenizer.llama().get()), text.data(),
                       static_cast<std::int32_t>(text.size()), tokens.data(),
                       static_cast<std::int32_t>(tokens.size()), false, true)));
  });
  return tokens;
}

void expect_whole_ids(const model::Tokenizer& tokenizer) {
  Random random(3);
  std::vector<std::string> texts(1);
  while (texts[0].size() < 30000) {
    texts[0] += repeat(kUnits.at(random.below(9)), 1 + random.below(12));
  }
  for (const std::string_view unit : kUnits) {
    texts.push_back("a" + repeat(unit, 30000 / unit.size()));
  }
  for (const std::string& text : texts) {
    Tokens tokens;
    model::run_with_stack(std::size_t{128} << 10U,
                          [&] { tokens = tokenizer.encode(text, {.parse_special = true}); });
    EXPECT_TRUE(tokens == whole(tokenizer, text)) << text.substr(0, 20);
  }
}

class LongRuns : public testing::TestWithParam<const char*> {};

TEST_P(LongRuns, HaveTheIdsOfTheWholeTextOnASmallStack) {
  expect_whole_ids(merging_tokenizer(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(PreTokenizers, LongRuns,
                         testing::Values("tekken", "llama4", "deepseek-v3", "default", "exaone-moe",
                                         "bloom", "llama-bpe"));

TEST(LongText, SentencePieceGetsNoSpaceBetweenWindows) {
  const model::Tokenizer tokenizer{model::GgufFile(TinyModel().path())};
  expect_whole_ids(tokenizer);
  const std::string text = repeat("a</s>b <think>", 3000);
  EXPECT_TRUE(tokenizer.encode(text, {.parse_special = true}) == whole(tokenizer, text));
}

TEST(LongText, AMegabyteOfOneLetterIsEncoded) {
  const model::Tokenizer tokenizer = merging_tokenizer("tekken");
  const Token eight = tokenizer.encode("zzzzzzzz").at(0);
  EXPECT_TRUE(tokenizer.encode(std::string(1U << 20U, 'z')) == Tokens(1U << 17U, eight));
}

TEST(LongText, StopsAtTheContextAndWhenCancelled) {
  const model::Tokenizer tokenizer = ByteBpe().tokenizer();
  const std::string text(100000, 'a');
  // It stops after two windows.
  EXPECT_TRUE(
      throws<ContextExceeded>([&] { return tokenizer.encode(text, {.limits = {.context = 8000}}); },
                              {"at least 14336 tokens", "8000"}));
  EXPECT_EQ(tokenizer.encode(text, {.limits = {.context = text.size()}}).size(), text.size());
  const std::atomic<bool> cancel = true;
  EXPECT_TRUE(throws<Cancelled>(
      [&] { return tokenizer.encode(text, {.limits = {.cancel = &cancel}}); }, {}));
}

TEST(LongText, TheContextBoundsTheComposedText) {
  const model::Tokenizer tokenizer = ByteBpe().tokenizer({{"nextok.tokenizer.normalizer", "nfc"}});
  const std::string text = repeat("\u1112\u1161\u11AB", 5000);
  EXPECT_EQ(tokenizer.encode(text, {.limits = {.context = 15000}}).size(), 15000U);
}

// utf8proc_NFC() takes minutes over this.
TEST(Nfc, OrdersAMillionMarks) {
  constexpr std::size_t kPairs = 500000;
  EXPECT_TRUE(model::to_nfc("a" + repeat("\u0301\u0316", kPairs)) ==
              "\u00E1" + repeat("\u0316", kPairs) + repeat("\u0301", kPairs - 1));
}

TEST(Nfc, ComposesAndKeepsBytesThatAreNotUtf8) {
  EXPECT_EQ(model::to_nfc("e\u0302\u0323 \u212B"), "\u1EC7 \u00C5");
  EXPECT_EQ(model::to_nfc("\u1112\u1161\u11AB\uAC00\u11A7"), "\uD55C\uAC00\u11A7");
  EXPECT_EQ(model::to_nfc("\u0958"), "\u0915\u093C");  // It is excluded from composition.
  EXPECT_EQ(model::to_nfc("e\xFF\u0301 e\u0301\xCC"), "e\xFF\u0301 \u00E9\xCC");
}

TEST(Nfc, AgreesWithTheLibrarysOwnCall) {
  constexpr auto kParts = std::to_array<std::string_view>(
      {"a", "e", "\u00E9", "\u1EC7", "\u0301", "\u0316", "\u0323", "\u0344", "\u0F73", "\u0F72",
       "\u1112", "\u1161", "\u11AB", "\u212B", "\u09C7", "\u09BE", "\U0001D165"});
  Random random(5);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text;
    for (int part = 0; part < 12; ++part) {
      text += kParts.at(random.below(kParts.size()));
    }
    utf8proc_uint8_t* composed =
        utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str()));
    const std::string expected = reinterpret_cast<const char*>(composed);
    std::free(composed);
    ASSERT_EQ(model::to_nfc(text), expected) << text;
  }
}

}  // namespace
}  // namespace nextok::test
