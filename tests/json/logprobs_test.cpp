#include "nextok/json/logprobs.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "decode/toy_models.h"
#include "support/expect_error.h"

namespace nextok::json {
namespace {

LogprobReport report_at(LogprobLevel level, double temperature) {
  const DecodeRequest request = {
      .sampling = {.temperature = temperature, .top_k = 3, .seed = 2},
      .settings = {.max_tokens = 4,
                   .logprob_level = level,
                   .top_logprobs = level == LogprobLevel::tokens ? 3 : 0},
      .vocabulary = test::vocabulary_of({"\xF0\x9F", std::string(1, '\0'), "<think>", "secret"},
                                        {.markers = test::think_markers()})};
  return test::decode_inline(test::ScriptedModel(4, {0, 1, 2, 3}), request).logprobs.value();
}

TEST(LogprobsJson, EveryReportSurvivesTheRoundTrip) {
  for (const LogprobLevel level : {LogprobLevel::summary, LogprobLevel::tokens}) {
    for (const double temperature : {0.0, 0.8}) {
      const LogprobReport report = report_at(level, temperature);
      EXPECT_EQ(read_logprob_report(parse(dump(write(report)))), report);
    }
  }
}

TEST(LogprobsJson, BytesAreRealInfinitiesAreNullAndReasoningIsGone) {
  const Json tokens = write(report_at(LogprobLevel::tokens, 0)).at("tokens");
  EXPECT_EQ(tokens[0]["bytes"], Json::array({0xF0, 0x9F}));
  EXPECT_EQ(tokens[0]["text"], "\uFFFD");
  EXPECT_EQ(tokens[0]["source"], "final_target");
  EXPECT_TRUE(tokens[0]["policy"]["margin"].is_null());
  EXPECT_EQ(tokens[3]["region"], "reasoning");
  EXPECT_FALSE(tokens[3].contains("token") || tokens[3].contains("text") ||
               tokens[3].contains("bytes"));
  EXPECT_LT(tokens[3]["raw"]["logprob"], 0);
  EXPECT_EQ(dump(tokens[3]).find("secret"), std::string::npos);
}

TEST(LogprobsJson, AnotherShapeIsRefused) {
  const auto refused = [](const char* pointer, const Json& value, std::string_view part) {
    Json report = write(report_at(LogprobLevel::tokens, 0));
    report[Json::json_pointer(pointer)] = value;
    return test::throws<InputError>([&] { return read_logprob_report(report); }, {part});
  };
  EXPECT_TRUE(refused("/tokens/0/bytes/0", 256, "256"));
  EXPECT_TRUE(refused("/tokens/0/region", "aside", "aside"));
  EXPECT_TRUE(refused("/tokens/0/source", "draft", "draft"));
  EXPECT_TRUE(refused("/raw", 1, "not a logprob report"));
}

}  // namespace
}  // namespace nextok::json
