#include "model/tokenizer.h"

#include <gtest/gtest.h>

#include <array>

#include "nextok/error.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

using model::TokenKind;
using Tokens = std::vector<Token>;

model::Tokenizer tokenizer_of(const Metadata& extra = {}, const Tokens& end_tokens = {}) {
  return model::Tokenizer(model::GgufFile(TinyModel("llama", extra).path()), end_tokens);
}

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

TEST(Tokenizer, EncodesTextThatHasMoreTokensThanBytes) {
  // Each space becomes U+2581, which this vocabulary spells with three byte tokens.
  EXPECT_EQ(tokenizer_of().encode("    ").size(), 15U);
}

TEST(Tokenizer, DescribesEachToken) {
  const auto tokenizer = tokenizer_of();
  EXPECT_EQ(tokenizer.bytes(kSpaceA), " a");
  EXPECT_EQ(tokenizer.bytes(kFirstByte + 0xF0), "\xF0");
  EXPECT_EQ(tokenizer.bytes(kEos), "</s>");
  EXPECT_EQ(tokenizer.kind(0), TokenKind::unknown);
  EXPECT_EQ(tokenizer.kind(kBos), TokenKind::control);
  EXPECT_EQ(tokenizer.kind(kFirstByte), TokenKind::byte);
  EXPECT_EQ(tokenizer.kind(kLetterB), TokenKind::normal);
  EXPECT_EQ(tokenizer.kind(kThink), TokenKind::user_defined);
  EXPECT_EQ(tokenizer.kind(kPadding), TokenKind::unused);
  EXPECT_TRUE(throws<InputError>([&] { return tokenizer.bytes(-1); }, {"-1", "263"}));
  EXPECT_TRUE(throws<InputError>([&] { return tokenizer.kind(kTinyVocabulary); }, {"263"}));
}

TEST(Tokenizer, EndTokensAreLlamaCppsAndTheCards) {
  const auto tokenizer = tokenizer_of({}, {kLetterB, 9999});
  EXPECT_TRUE(tokenizer.ends_generation(kEos));
  EXPECT_TRUE(tokenizer.ends_generation(kLetterB));
  EXPECT_FALSE(tokenizer.ends_generation(kSpaceA));
}

TEST(Tokenizer, KnowsWhetherItPutsASpaceFirst) {
  EXPECT_TRUE(tokenizer_of().drops_leading_space());
  EXPECT_FALSE(tokenizer_of({{"tokenizer.ggml.add_space_prefix", false}}).drops_leading_space());
}

}  // namespace
}  // namespace nextok::test
