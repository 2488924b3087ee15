#include "engine/autocomplete/encode_cache.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "nextok/engine/complete.h"
#include "support/random.h"
#include "tokenizer/byte_bpe.h"

namespace nextok::test {
namespace {

// Byte-level BPE that merges any two of a few characters, so a split in the wrong place shows. It
// has no token for any other byte, and as many tokens as the tiny model has rows.
Metadata pair_vocabulary(const std::string& splitter, const std::string& added = "<think>") {
  // The last four stand for a space, a line break, and the two bytes of a no-break space.
  const std::vector<std::string> singles = {"a", "s", "'", ".", "7", "Ġ", "Ċ", "Â", "ł"};
  std::vector<std::string> tokens = singles;
  std::vector<std::string> merges;
  for (const std::string& left : singles) {
    for (const std::string& right : singles) {
      tokens.push_back(left + right);
      merges.push_back(std::string(left).append(" ").append(right));
    }
  }
  std::vector<std::int32_t> types(tokens.size(), 1);
  tokens.insert(tokens.end(), {added, "  "});
  types.resize(tokens.size(), 4);
  while (std::cmp_less(tokens.size(), kTinyVocabulary)) {
    tokens.push_back("[PAD" + std::to_string(tokens.size()) + "]");
  }
  types.resize(tokens.size(), 5);
  return {{"tokenizer.ggml.model", "gpt2"},
          {"tokenizer.ggml.pre", splitter},
          {"tokenizer.ggml.tokens", tokens},
          {"tokenizer.ggml.token_type", types},
          {"tokenizer.ggml.merges", merges}};
}

void edit(std::string& text, Random& random) {
  if (text.size() > 80 || random.one_in(5)) {
    text.resize(text.size() - random.below(std::min<std::size_t>(text.size(), 12) + 1));
    return;
  }
  text.insert(random.one_in(8) ? random.below(text.size() + 1) : text.size(),
              random.one_of({"a", "a", "s", "'", ".", "7", " ", " ", " ", " ", "\n"}));
  if (random.one_in(12)) {
    text += random.one_of({"\xC2\xA0", "<think>", "a s", "\x04"});
  }
}

// Edits a text at random, and returns how often some of it was reused.
int reuses_while_exact(const Metadata& metadata) {
  const tokenizer::Pipeline tokenizer = tokenizer_of(metadata);
  engine::EncodeCache cache(tokenizer);
  Random random(1);
  std::string text;
  int reuses = 0;
  for (int key = 0; key < 1500; ++key) {
    text = key % 50 == 0 ? "" : text;
    edit(text, random);
    const engine::EncodeCache::Encoded encoded = cache.encode(text);
    if (encoded.tokens != tokenizer.encode(text)) {
      ADD_FAILURE() << testing::PrintToString(text) << " after " << encoded.reused_bytes;
      break;
    }
    reuses += encoded.reused_bytes != 0 ? 1 : 0;
  }
  return reuses;
}

TEST(EncodeCache, GivesTheTokensOfTheWholeTextUnderEveryRule) {
  for (const tokenizer::NamedRule& named : tokenizer::named_rules()) {
    EXPECT_GT(reuses_while_exact(pair_vocabulary(std::string(named.name))), 500) << named.name;
  }
  EXPECT_GT(reuses_while_exact(pair_vocabulary("gpt-2", "a s")), 500) << "a marker with a space";
  EXPECT_GT(reuses_while_exact(with_a_space_token()), 500) << "SentencePiece";
}

TEST(EncodeCache, TokenizesOnlyTheLastWordAgain) {
  const tokenizer::Pipeline tokenizer = tokenizer_of(pair_vocabulary("smollm"));
  engine::EncodeCache cache(tokenizer);
  EXPECT_EQ(cache.encode("as sa. 7 as").reused_bytes, 0);
  EXPECT_EQ(cache.encode("as sa. 7 ass").reused_bytes, 8);
  EXPECT_EQ(cache.encode("as sa.a 7 ass").reused_bytes, 5);
}

TEST(EncodeCache, LeavesThePromptOfEachKeystrokeAsItWas) {
  const TinyModel model("llama", pair_vocabulary("qwen2"));
  const Engine engine(model.path().string(), {.threads = 1});
  const std::string text = "as's  a. 77\n s \n\na";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    EXPECT_EQ(complete(engine, text.substr(0, size), {.settings = {.max_tokens = 1}}).prompt,
              engine.tokenize(text.substr(0, size)));
  }
}

}  // namespace
}  // namespace nextok::test
