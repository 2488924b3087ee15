// What decoding lets a model write under tool_choice, a budget and a constrained answer.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "chat/toy_templates.h"

namespace nextok::test::policy {
namespace {

const std::string kCall = "<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>";
constexpr std::string_view kRequired = R"("tool_choice": "required")";

// The parameter says whether the markers have tokens.
class ReplyPolicy : public testing::TestWithParam<bool> {
 public:
  // What is left of a reply from the first token that is forbidden.
  [[nodiscard]] static std::string refused(const std::string& source, std::string_view fields,
                                           const std::string& text) {
    const ChatModel& model = toy_model(source, GetParam());
    return model.turn(weather_request(fields)).refused(model.encode(text));
  }

  // Without a token, all but the last byte of a marker is text.
  [[nodiscard]] static std::string from_marker(const std::string& marker, const std::string& rest) {
    return (GetParam() ? marker : ">") + rest;
  }
};

TEST_P(ReplyPolicy, AutoLeavesAnswersAndCallsAsTheyAre) {
  EXPECT_EQ(refused(kJsonTemplate, "", "a <b> {c}"), "");
  EXPECT_EQ(refused(kJsonTemplate, "", "<think>x</think>So " + kCall + kCall + "Done"), "");
  EXPECT_EQ(refused(kBareTemplate, "", R"({"name": "nowhere", "age": {}})"), "");
}

TEST_P(ReplyPolicy, UnderAutoACallThatIsOpenedMeetsItsSchema) {
  const std::string head = "<tool_call>\n{\"name\": \"weather\", \"arguments\": {";
  EXPECT_EQ(refused(kJsonTemplate, "", head + R"("days": x)"), "x");
  EXPECT_EQ(refused(kJsonTemplate, "", head + R"("x)"), "x");
  EXPECT_EQ(refused(kJsonTemplate, "", head), "(the end)");
  EXPECT_EQ(refused(kJsonTemplate, "", "<tool_call>\n{\"name\": \"x"), "x");
  EXPECT_EQ(refused(kBareTemplate, "", R"({"name":"weather","parameters":{"x)"), "x");
}

TEST_P(ReplyPolicy, NoneAllowsNoCall) {
  const std::string_view none = R"("tool_choice": "none")";
  EXPECT_EQ(refused(kJsonTemplate, none, "So <tool_call>"), from_marker("<tool_call>", ""));
  EXPECT_EQ(refused(kBareTemplate, none, R"({"name": "now", "parameters": {)"), "{");
}

TEST_P(ReplyPolicy, AllowedToolsAreTheOnlyOnes) {
  const auto choice = [](const std::string& mode) {
    return R"("tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": ")" + mode +
           R"(", "tools": [{"type": "function", "function": {"name": "weather_map"}}]}})";
  };
  const std::string call = "<tool_call>[weather_map()]</tool_call>";
  for (const char* mode : {"auto", "required"}) {
    EXPECT_EQ(refused(kPythonTemplate, choice(mode), call), "");
    EXPECT_EQ(refused(kPythonTemplate, choice(mode), "<tool_call>[weather("), "(");
    EXPECT_EQ(refused(kPythonTemplate, choice(mode), "<tool_call>[weather_map(), now"), "now");
  }
  EXPECT_EQ(refused(kPythonTemplate, choice("auto"), "No"), "");
  EXPECT_EQ(refused(kPythonTemplate, choice("required"), "No"), "No");
}

TEST_P(ReplyPolicy, OnlyOneCallUnlessTheyMayBeParallel) {
  const std::string two = kCall + "\n" + kCall;
  for (const std::string choice : {R"("tool_choice": "auto")", kRequired.data()}) {
    EXPECT_EQ(refused(kJsonTemplate, choice, two), "");
    const std::string single = choice + R"(, "parallel_tool_calls": false)";
    EXPECT_NE(refused(kJsonTemplate, single, two), "");
    EXPECT_EQ(refused(kJsonTemplate, single, kCall + "{"), "{");
    EXPECT_EQ(refused(kPythonTemplate, single, "<tool_call>[now(),"), ",");
  }
}

TEST_P(ReplyPolicy, ARequiredCallMayFollowReasoningAndNothingElse) {
  EXPECT_EQ(refused(kJsonTemplate, kRequired, "<think>No tool!</think>\n\n" + kCall), "");
  EXPECT_EQ(refused(kJsonTemplate, kRequired, "<think>No tool!</think>"), "(the end)");
  EXPECT_EQ(refused(kJsonTemplate, kRequired, "     "), " ");
  EXPECT_EQ(refused(kJsonTemplate, kRequired, kCall + "So"), "So");
  EXPECT_EQ(refused(kChannelTemplate, kRequired, "<ch>think<m>a<e><s>assistant<ch>to now<m>{}"),
            "");
  EXPECT_EQ(refused(kChannelTemplate, kRequired, "<ch>final"), "final");
}

TEST_P(ReplyPolicy, TheBudgetClosesTheReasoningForGood) {
  const std::string_view three = R"("reasoning_budget": 3, "tools": [])";
  EXPECT_EQ(refused(kJsonTemplate, three, "<think>abcd"), "d");
  EXPECT_EQ(refused(kJsonTemplate, three, "<think>abc"), "(the end)");
  EXPECT_EQ(refused(kJsonTemplate, three, "<think>abc</think>de"), "");
  EXPECT_TRUE(refused(kJsonTemplate, three, "<think>abc</think>de<think>").ends_with('>'));
  const std::string none = R"("reasoning_budget": 0, "tools": [])";
  EXPECT_EQ(refused(kJsonTemplate, none, "<think></think>ab"), "");
  EXPECT_EQ(refused(kJsonTemplate, none + ", " + std::string(kThinks), "ab"), "ab");
  EXPECT_EQ(refused(kChannelTemplate, none, "<ch>think<m><e><s>assistant<ch>final<m>ab"), "");
}

TEST_P(ReplyPolicy, ASchemaAppliesToTheAnswersChannel) {
  const std::string_view schema = R"("json_schema": {"type": "array"})";
  const std::string start = "<ch>think<m>Hm<e><s>assistant<ch>final<m>";
  EXPECT_EQ(refused(kChannelTemplate, schema, start + "[1]"), "");
  EXPECT_EQ(refused(kChannelTemplate, schema, start + "y"), "y");
  EXPECT_EQ(refused(kChannelTemplate, schema, start), "(the end)");
  EXPECT_EQ(refused(kChannelTemplate, schema, start + "[1<e>"), "<e>");
  EXPECT_EQ(refused(kChannelTemplate, schema, start + "[1]<e>x"), GetParam() ? "x" : "<e>x");
  EXPECT_EQ(refused(kChannelTemplate, schema, "<ch>to now<m>{}"), "");
}

INSTANTIATE_TEST_SUITE_P(MarkerTokens, ReplyPolicy, testing::Bool());

TEST(MarkerTokens, CloseTheReasoningWhenItsBudgetIsSpent) {
  const ChatModel& model = toy_model(kJsonTemplate, true);
  const ChatModel::Turn turn =
      model.turn(weather_request(R"("reasoning_budget": 0, )" + std::string(kThinks)));
  EXPECT_EQ(turn.refused(model.spell("</think>")), "</think>");
  EXPECT_EQ(turn.refused(model.encode("</think>")), "");
}

TEST(MarkerTokens, AreOnlyThoseThatTheTemplateWritesInAReply) {
  const ChatModel& model = toy_model(kJsonTemplate, true);
  EXPECT_EQ(model.vocabulary.kind(model.token("<tool_call>")), TokenKind::text);
  for (const char* other : {"<q>", "<s>", "<|other|>"}) {
    EXPECT_EQ(model.vocabulary.kind(model.token(other)), TokenKind::control) << other;
  }
}

TEST(ToolNames, OneThatSpellsAMarkerIsRefused) {
  const std::string source = chat::replaced(kChannelTemplate, "<ch>to ", "<ch>");
  const auto request =
      weather_request(R"("tools": [{"type": "function", "function": {"name": "final"}}])");
  EXPECT_EQ(field_at_fault([&] { return toy_model(source).turn(request); }), "tools");
}

TEST(Regions, TheHeadersOfChannelsAreMarkup) {
  const ChatModel& model = toy_model(kChannelTemplate, true);
  const auto regions =
      model.turn(weather_request())
          .text_by_region(model.encode("<ch>think<m>Hm<e><s>assistant<ch>final<m>Yes"
                                       "<e><s>assistant<ch>to now<m>{}"));
  EXPECT_EQ(regions.at("visible"), "Yes");
  EXPECT_EQ(regions.at("reasoning"), "<m>Hm<e>");
  EXPECT_EQ(regions.at("tool_call"), "o now<m>{}");
}

}  // namespace
}  // namespace nextok::test::policy
