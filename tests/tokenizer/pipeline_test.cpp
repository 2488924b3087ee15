#include "tokenizer/pipeline.h"

#include <gtest/gtest.h>

#include <array>

#include "nextok/error.h"
#include "support/expect_error.h"
#include "tokenizer/byte_bpe.h"

namespace nextok::test {
namespace {

using gguf::TokenType;
using Tokens = std::vector<Token>;

TEST(Tokenizer, AddsBosOnceAndOnlyWhereTheModelWantsIt) {
  const auto tokenizer = tokenizer_of();
  EXPECT_EQ(tokenizer.encode("ab"), (Tokens{kSpaceA, kLetterB}));
  EXPECT_EQ(tokenizer.encode("a", {.add_bos = true}), (Tokens{kBos, kSpaceA}));
  EXPECT_EQ(tokenizer.encode("<s>a", {.add_bos = true, .parse_special = true}),
            (Tokens{kBos, kSpaceA}));
  EXPECT_EQ(tokenizer.encode({}, {.add_bos = true}), Tokens{kBos});
  EXPECT_EQ(tokenizer_of({{"tokenizer.ggml.add_bos_token", false}}).encode("a", {.add_bos = true}),
            Tokens{kSpaceA});
}

TEST(Tokenizer, ParsesControlTokensOnlyWhenAsked) {
  const auto tokenizer = tokenizer_of();
  EXPECT_EQ(tokenizer.encode("a</s>", {.parse_special = true}), (Tokens{kSpaceA, kEos}));
  EXPECT_EQ(tokenizer.encode("a</s>"), (Tokens{kSpaceA, kFirstByte + '<', kFirstByte + '/',
                                               kFirstByte + 's', kFirstByte + '>'}));
}

TEST(Tokenizer, GivesNoMarkerForPlainTextEvenWhereMergesMakeIt) {
  ByteBpe tokens;
  const Token added = tokens.add("<>!", TokenType::user_defined);
  const Token spaces = tokens.add("  ", TokenType::user_defined);
  const Token start = tokens.merge("<", ">");
  tokens.merge("<>", "!");
  for (const char* rule : {"llama-bpe", "gpt-2"}) {
    const auto tokenizer = tokens.tokenizer({{"tokenizer.ggml.pre", rule}});
    EXPECT_EQ(tokenizer.encode("<>!  "), (Tokens{start, '!', spaces}));
    EXPECT_EQ(tokenizer.encode("<>!", {.parse_special = true}), Tokens{added});
  }
}

TEST(Tokenizer, KeepsAMarkerThatTouchesAPlainRangeAsText) {
  ByteBpe tokens;
  const Token tag = tokens.add("<t>", TokenType::control);
  const auto encode = [tokenizer = tokens.tokenizer()](std::vector<tokenizer::ByteRange> plain) {
    return tokenizer.encode("<t>a<t>", {.parse_special = true, .plain = plain});
  };
  EXPECT_EQ(encode({{3, 4}}), (Tokens{tag, 'a', tag}));
  EXPECT_EQ(encode({{2, 4}}), (Tokens{'<', 't', '>', 'a', tag}));
  EXPECT_EQ(encode({{3, 4}, {5, 6}}), (Tokens{tag, 'a', '<', 't', '>'}));
}

TEST(Tokenizer, TheSpacePrefixDoesNotLetAPlainMarkerThrough) {
  Metadata metadata = tiny_metadata();
  std::get<std::vector<std::string>>(metadata["tokenizer.ggml.tokens"])[kThink] = "\u2581<t>";
  metadata["nextok.tokenizer.added_token_options"] =
      std::vector<std::int32_t>{kThink, tokenizer::kNormalized | tokenizer::kUnescaped};
  const auto tokenizer = tokenizer_of(metadata);
  const std::array<tokenizer::ByteRange, 1> all = {{{0, 3}}};
  EXPECT_EQ(tokenizer.encode("<t>", {.parse_special = true}), Tokens{kThink});
  EXPECT_GT(tokenizer.encode("<t>", {.parse_special = true, .plain = all}).size(), 3);
}

TEST(Tokenizer, RefusesAnAddedTokenPastTheLimit) {
  ByteBpe tokens;
  tokens.add(std::string(4097, ' '), TokenType::user_defined);
  EXPECT_TRUE(throws<InputError>([&] { return tokens.tokenizer(); }, {"4097", "4096"}));
}

TEST(Tokenizer, KeepsBytesThatAreNotUtf8) {
  EXPECT_EQ(ByteBpe().tokenizer().encode("a\xFF\xE8\xAA b"),
            (Tokens{'a', 0xFF, 0xE8, 0xAA, ' ', 'b'}));
  EXPECT_EQ(tokenizer_of().encode("a\xFF"), (Tokens{kSpaceA, kFirstByte + 0xFF}));
}

TEST(Tokenizer, NormalizesOnlyWhereTheFileSaysSo) {
  const auto size_under = [](const Metadata& extra) {
    return ByteBpe().tokenizer(extra).encode("e\u0301").size();
  };
  EXPECT_EQ(size_under({}), 3);
  EXPECT_EQ(size_under({{"tokenizer.ggml.normalizer.nfc", true}}), 2);
}

TEST(Tokenizer, EncodesTextThatHasMoreTokensThanBytes) {
  // Each space becomes U+2581, which this vocabulary spells with three byte tokens.
  EXPECT_EQ(tokenizer_of().encode("    ").size(), 15U);
}

TEST(Tokenizer, DescribesEachToken) {
  const auto tokenizer = tokenizer_of();
  EXPECT_EQ(tokenizer.bytes(kSpaceA), " a");
  EXPECT_EQ(tokenizer.bytes(kFirstByte + 0xF0), "\xF0");
  EXPECT_EQ(tokenizer.bytes(kEos), "</s>");
  EXPECT_EQ(tokenizer.type(0), TokenType::unknown);
  EXPECT_EQ(tokenizer.type(kBos), TokenType::control);
  EXPECT_EQ(tokenizer.type(kFirstByte), TokenType::byte);
  EXPECT_EQ(tokenizer.type(kLetterB), TokenType::normal);
  EXPECT_EQ(tokenizer.type(kThink), TokenType::user_defined);
  EXPECT_EQ(tokenizer.type(kPadding), TokenType::unused);
  EXPECT_TRUE(throws<InputError>([&] { return tokenizer.bytes(-1); }, {"-1", "263"}));
  EXPECT_TRUE(throws<InputError>([&] { return tokenizer.type(kTinyVocabulary); }, {"263"}));
}

TEST(Tokenizer, EndTokensAreTheStandardOnesAndAnImports) {
  const auto tokenizer =
      tokenizer_of({{"nextok.tokenizer.end_token_ids", std::vector<std::int32_t>{kLetterB}}});
  EXPECT_TRUE(tokenizer.ends_generation(kEos));
  EXPECT_TRUE(tokenizer.ends_generation(kLetterB));
  EXPECT_FALSE(tokenizer.ends_generation(kSpaceA));
}

TEST(Tokenizer, KnowsWhetherItPutsASpaceFirst) {
  EXPECT_TRUE(tokenizer_of().adds_space_prefix());
  EXPECT_FALSE(tokenizer_of({{"tokenizer.ggml.add_space_prefix", false}}).adds_space_prefix());
}

}  // namespace
}  // namespace nextok::test
