#include "model/card.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <limits>

#include "gguf/writer.h"

namespace nextok::model {
namespace {

using nlohmann::json;

class CardTest : public testing::Test {
 protected:
  gguf::Writer& writer() { return writer_; }

  Card read() {
    const std::filesystem::path path =
        std::filesystem::path(testing::TempDir()) / std::to_string(getpid()).append("-card.gguf");
    writer_.set("tokenizer.ggml.tokens", std::vector<std::string>{"a", "b", "c"});
    writer_.start(path);
    writer_.finish();
    Card card = read_card(gguf::File(path));
    std::filesystem::remove(path);
    return card;
  }

 private:
  gguf::Writer writer_;
};

TEST_F(CardTest, IsEmptyWithoutKeys) {
  const Card card = read();
  EXPECT_EQ(card.settings, json::object());
  EXPECT_TRUE(card.warnings.empty());
}

TEST_F(CardTest, GivesEachValueAsItWasWritten) {
  writer().set("general.sampling.temp", std::uint32_t{1});
  writer().set("general.sampling.top_k", 20.0F);
  writer().set("general.sampling.top_p", 0.8F);
  writer().set("general.sampling.min_p", 1e-7F);
  writer().set("general.sampling.penalty_repeat", 1.05F);
  writer().set("general.sampling.penalty_last_n", std::int32_t{-1});
  writer().set("nextok.sampling.presence_penalty", 1.5F);
  writer().set("nextok.sampling.frequency_penalty", -0.1F);
  writer().set("nextok.tokenizer.end_token_ids", std::vector<std::int32_t>{2, 0});
  const Card card = read();
  EXPECT_EQ(card.settings, json::parse(R"({"temperature": 1, "top_k": 20, "top_p": 0.8,
      "min_p": 1e-7, "repetition_penalty": 1.05, "repetition_window": -1, "presence_penalty": 1.5,
      "frequency_penalty": -0.1})"));
  EXPECT_TRUE(card.settings["top_k"].is_number_integer());
  EXPECT_TRUE(card.warnings.empty());
}

TEST_F(CardTest, DropsWhatItCannotUseWithOneWarningEach) {
  writer().set("general.sampling.min_p", 0.1F);
  writer().set("general.sampling.mirostat", std::int32_t{2});
  writer().set("general.sampling.penalty_last_n", std::string("a\nb"));
  writer().set("general.sampling.penalty_repeat", 0.0F);
  writer().set("general.sampling.temp", std::numeric_limits<float>::quiet_NaN());
  writer().set("general.sampling.top_k", 2.5F);
  writer().set("general.sampling.top_p", 1.5F);
  writer().set("nextok.tokenizer.end_token_ids", std::vector<std::int32_t>{3});
  const Card card = read();
  EXPECT_EQ(card.settings, json::parse(R"({"min_p": 0.1})"));
  const std::vector<std::string> named = {"mirostat (2)", "a?b",   "repetition_penalty", "nan",
                                          "2.5",          "top_p", "end_token_ids"};
  ASSERT_EQ(card.warnings.size(), named.size());
  for (std::size_t i = 0; i < named.size(); ++i) {
    EXPECT_NE(card.warnings[i].find(named[i]), std::string::npos) << card.warnings[i];
  }
}

}  // namespace
}  // namespace nextok::model
