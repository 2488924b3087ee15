
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "nextok/decode.h"
#include "runtime/tiny_model.h"
#include "tokenizer/byte_bpe.h"

namespace nextok::test {
namespace {

// GGUF's token types.
constexpr std::int32_t kNormal = 1;
constexpr std::int32_t kUnknown = 2;
constexpr std::int32_t kControl = 3;
constexpr std::int32_t kUserDefined = 4;
constexpr std::int32_t kUnused = 5;
constexpr std::int32_t kByte = 6;

// A tokenizer of bytes, "a" and these added tokens, all of one type.
class AddedTokens {
 public:
  AddedTokens(const std::vector<std::string>& added, std::int32_t type,
              const RegionMarkers& markers = {}) {
    std::vector<std::string> spellings = {"<unk>", "<s>", "</s>"};
    std::vector<std::int32_t> types = {kUnknown, kControl, kControl};
    constexpr std::string_view kDigits = "0123456789ABCDEF";
    for (std::size_t byte = 0; byte < 256; ++byte) {
      spellings.push_back({'<', '0', 'x', kDigits[byte / 16], kDigits[byte % 16], '>'});
      types.push_back(kByte);
    }
    spellings.insert(spellings.end(), {"a", "[PAD260]"});
    types.insert(types.end(), {kNormal, kUnused});
    spellings.insert(spellings.end(), added.begin(), added.end());
    types.resize(spellings.size(), type);
    const Metadata metadata = {{"tokenizer.ggml.tokens", spellings},
                               {"tokenizer.ggml.token_type", types}};
    const tokenizer::Pipeline tokenizer = tokenizer_of(metadata);
    vocabulary = tokenizer.vocabulary(markers);
  }

  static constexpr Token kLetter = 259;
  static constexpr Token kPad = 260;
  static constexpr Token kFirstAdded = 261;

  [[nodiscard]] bool pickable(Token token) const {
    PickState picks({.vocabulary = vocabulary});
    return allows(picks.mask(vocabulary.size()), static_cast<std::size_t>(token));
  }

  [[nodiscard]] std::vector<Region> regions_of(const std::vector<Token>& reply) const {
    PickState picks({.vocabulary = vocabulary});
    std::vector<Region> regions;
    for (const Token token : reply) {
      Picked picked = {.token = token};
      picks.advance(picked);
      regions.push_back(picked.region);
    }
    return regions;
  }

  Vocabulary vocabulary;
};

constexpr Token kLetter = AddedTokens::kLetter;
constexpr Token kFirst = AddedTokens::kFirstAdded;

TEST(VocabularyOf, MasksAllButTextAndEndTokens) {
  const AddedTokens model({"<|im_start|>"}, kControl);
  for (const Token token : {0, kBos, AddedTokens::kPad, kFirst}) {
    EXPECT_FALSE(model.pickable(token)) << token;
  }
  for (const Token token : {kEos, kFirstByte, kLetter}) {
    EXPECT_TRUE(model.pickable(token)) << token;
  }
  EXPECT_EQ(model.vocabulary.kind(kEos), TokenKind::end);
}

TEST(VocabularyOf, TakesReasoningAndToolMarkersOfEitherType) {
  for (const std::int32_t type : {kControl, kUserDefined}) {
    const AddedTokens model({"<think>", "</think>", "<tool_call>", "</tool_call>"}, type,
                            {"<think>", "</think>", "<tool_call>", "</tool_call>"});
    for (Token marker = kFirst; marker < kFirst + 4; ++marker) {
      EXPECT_TRUE(model.pickable(marker)) << marker;
    }
    using enum Region;
    EXPECT_EQ(model.regions_of(
                  {kFirst, kLetter, kFirst + 1, kLetter, kFirst + 2, kLetter, kFirst + 3, kLetter}),
              (std::vector{reasoning, reasoning, reasoning, visible, tool_call, tool_call,
                           tool_call, visible}));
  }
}

TEST(VocabularyOf, AToolCallWithNoCloserRunsToTheEndAndKeepsItsInnerMarkers) {
  const AddedTokens model({"[TOOL_CALLS]", "[ARGS]", "[INST]"}, kControl,
                          {.tool_call_open = "[TOOL_CALLS]", .tokens = {"[ARGS]"}});
  EXPECT_TRUE(model.pickable(kFirst + 1));
  EXPECT_FALSE(model.pickable(kFirst + 2));
  EXPECT_EQ(model.regions_of({kFirst, kLetter, kFirst + 1, kLetter}),
            std::vector(4, Region::tool_call));
}

// Checkpoints often leave these as plain added tokens.
TEST(VocabularyOf, FillInMarkersAreControlTokens) {
  const AddedTokens model({"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"}, kUserDefined);
  for (Token marker = kFirst; marker < kFirst + 3; ++marker) {
    EXPECT_EQ(model.vocabulary.kind(marker), TokenKind::control) << marker;
    EXPECT_FALSE(model.pickable(marker)) << marker;
  }
}

TEST(VocabularyOf, AChannelsEndIsNotTheReplysWhereItHasSeveral) {
  EXPECT_EQ(AddedTokens({"<|end|>"}, kControl).vocabulary.kind(kFirst), TokenKind::end);
  const AddedTokens model({"<|end|>", "<|channel|>", "<|return|>", "<|call|>"}, kControl);
  for (Token token = kFirst; token < kFirst + 4; ++token) {
    EXPECT_EQ(model.vocabulary.kind(token), token < kFirst + 2 ? TokenKind::text : TokenKind::end);
  }
}

TEST(VocabularyOf, MasksPlaceholdersOfAnyType) {
  for (const std::int32_t type : {kNormal, kUserDefined}) {
    const AddedTokens model({"<unused32>", "[PAD7]", "", "<unused>", "<unused3x>"}, type);
    for (Token token = kFirst; token < kFirst + 5; ++token) {
      EXPECT_EQ(model.pickable(token), token >= kFirst + 3) << token;
    }
  }
}

TEST(VocabularyOf, KeepsAPlaceholderThatTheTemplateUses) {
  ByteBpe tokens;
  const Token unused = tokens.add("<unused0>", gguf::TokenType::user_defined);
  const auto tokenizer = tokens.tokenizer({{"tokenizer.chat_template", "<unused0>"}});
  EXPECT_EQ(tokenizer.vocabulary().kind(unused), TokenKind::text);
}

TEST(VocabularyOf, MasksSuppressedTokensWhichAPromptMayStillHold) {
  const auto tokenizer =
      ByteBpe().tokenizer({{"tokenizer.ggml.suppress_tokens", std::vector<std::int32_t>{'a'}}});
  const Vocabulary vocabulary = tokenizer.vocabulary();
  EXPECT_EQ(vocabulary.kind('a'), TokenKind::unused);
  EXPECT_EQ(vocabulary.kind('b'), TokenKind::text);
  EXPECT_EQ(tokenizer.decode(tokenizer.encode("ab")), "ab");
}

TEST(VocabularyOf, AnOrdinaryTokenThatLooksLikeAnEndIsText) {
  ByteBpe tokens;
  const Token open = tokens.merge("<", "/");
  tokens.merge("</", "s");
  const Token tag = tokens.merge("</s", ">");
  const Token mistyped = tokens.add("<|im_end|>", gguf::TokenType::normal);
  const auto tokenizer = tokens.tokenizer();
  EXPECT_EQ(tokenizer.vocabulary().text(tag), "</s>");
  EXPECT_TRUE(tokenizer.ends_generation(mistyped));
  // The pre-tokenizer splits the tag, so even a text with parsed markers does not have its token.
  EXPECT_EQ(tokenizer.encode("a</s><|endoftext|>", {.parse_special = true}),
            (std::vector<Token>{'a', open, 's', '>', ByteBpe::kEnd}));
  const auto id = static_cast<std::uint32_t>(tag);
  EXPECT_TRUE(tokens.tokenizer({{"tokenizer.ggml.eot_token_id", id}}).ends_generation(tag));
  EXPECT_TRUE(tokens.tokenizer({{"tokenizer.chat_template", "</s>"}}).ends_generation(tag));
}

}  // namespace
}  // namespace nextok::test
