// Our tokenizer beside llama.cpp's, and llama.cpp's where ours lacks the rule.

#include <gtest/gtest.h>

#include "runtime/llamacpp/large_stack.h"
#include "runtime/llamacpp/llama_model.h"
#include "runtime/load_tokenizer.h"
#include "support/expect_error.h"
#include "support/random.h"
#include "tokenizer/runs.h"

namespace nextok::test::beside_llama {
namespace {

using runtime::llamacpp::run_with_stack;
using Tokens = std::vector<Token>;

class Both {
 public:
  explicit Both(const Metadata& metadata)
      : model_("llama", metadata), ours_(runtime::load_tokenizer(gguf::File(model_.path()))) {
    llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    theirs_ = runtime::llamacpp::load_llama_model(gguf::File(model_.path()), params);
  }

  [[nodiscard]] const tokenizer::Pipeline& ours() const { return ours_; }

  // llama.cpp gets the text in one call, with all the stack that it needs.
  void expect_equal_ids(const std::string& text) const {
    Tokens ours;
    Tokens theirs(4 * text.size());
    run_with_stack(std::size_t{128} << 10U,
                   [&] { ours = ours_.encode(text, {.parse_special = true}); });
    run_with_stack(std::size_t{256} << 20U, [&] {
      theirs.resize(static_cast<std::size_t>(llama_tokenize(
          llama_model_get_vocab(theirs_.get()), text.data(), static_cast<int>(text.size()),
          theirs.data(), static_cast<int>(theirs.size()), false, true)));
    });
    EXPECT_TRUE(ours == theirs) << text.substr(0, 200);
  }

 private:
  TinyModel model_;
  tokenizer::Pipeline ours_;
  llama_model_ptr theirs_;
};

void expect_equal_on_long_runs(const Both& both) {
  Random random(3);
  std::string mixed;
  while (mixed.size() < 30000) {
    mixed += repeat(kRunUnits.at(random.below(6)), 1 + random.below(12)) + "ab ";
  }
  both.expect_equal_ids(mixed);
  for (const std::string_view unit : std::span(kRunUnits).first(10)) {
    if (unit != "\u0301") {  // llama.cpp only approximates the rules that name marks.
      both.expect_equal_ids("a" + repeat(unit, 30000 / unit.size()));
    }
  }
}

class LongRuns : public testing::TestWithParam<const char*> {};

TEST_P(LongRuns, HaveTheIdsOfTheWholeTextOnASmallStack) {
  expect_equal_on_long_runs(Both(merging_runs().metadata({{"tokenizer.ggml.pre", GetParam()}})));
}

INSTANTIATE_TEST_SUITE_P(Ours, LongRuns, testing::Values("tekken", "deepseek-v3", "llama-bpe"));
INSTANTIATE_TEST_SUITE_P(Theirs, LongRuns, testing::Values("default", "exaone-moe", "bloom"));

TEST(BesideLlamaCpp, SentencePieceAgrees) {
  const Both both({});
  expect_equal_on_long_runs(both);
  both.expect_equal_ids(repeat("a</s>b <think>", 3000));
}

// Any two characters merge, so a word that ends at another place shows.
TEST(BesideLlamaCpp, EachNameInTheTableHasItsRule) {
  const std::string letters = "aZ7 \n.'s/";
  ByteBpe vocabulary;
  for (const char left : letters) {
    for (const char right : letters) {
      vocabulary.merge({&left, 1}, {&right, 1});
    }
  }
  Random random(4);
  std::string text;
  while (text.size() < 2000) {
    text += letters[random.below(letters.size())];
  }
  for (const tokenizer::NamedRule& named : tokenizer::named_rules()) {
    SCOPED_TRACE(named.name);
    if (named.name != "glm5") {  // It is newer than the linked llama.cpp.
      Both(vocabulary.metadata({{"tokenizer.ggml.pre", std::string(named.name)}}))
          .expect_equal_ids(text);
    }
  }
}

TEST(BesideLlamaCpp, ARuleThatWeLackStillWritesMarkersAsText) {
  ByteBpe vocabulary;
  const Token think = vocabulary.add("<think>", gguf::TokenType::user_defined);
  const Metadata metadata = vocabulary.metadata({{"tokenizer.ggml.pre", "bloom"}});
  EXPECT_TRUE(throws<InputError>([&] { return tokenizer_of(metadata); }, {"\"bloom\""}));
  const Both both(metadata);
  const std::string text = repeat("a<think><|endoftext|>", 1000);
  const Tokens plain = both.ours().encode(text);
  EXPECT_EQ(plain.size(), text.size());
  EXPECT_EQ(both.ours().decode(plain), text);
  EXPECT_EQ(both.ours().encode("a<think>", {.parse_special = true}), (Tokens{'a', think}));
  EXPECT_FALSE(both.ours().can_cut("a a", 1));
}

}  // namespace
}  // namespace nextok::test::beside_llama
