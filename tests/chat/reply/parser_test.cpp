#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/utf8.h"
#include "chat/toy_templates.h"

namespace nextok::test::parsing {
namespace {

const std::string kJson =
    "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"Köln }\\\"\"}}\n</tool_call>";
const std::string kTagged =
    "<tool_call>\n<function=weather>\n<parameter=city>\nKöln \"1\"\n\n</p>\n</parameter>\n"
    "<parameter=days>\n3\n</parameter>\n</function>\n</tool_call>";
const std::string kBare = R"({"name": "weather", "parameters": {"at": [1, {"a": 2}]}})";
const std::string kPython =
    R"(<tool_call>[weather(city='it\'s "\x41"', at=[None, {'a': True}])]</tool_call>)";
const std::string kBareKeys =
    "<tool_call>call:weather{city:<q>\\\"\n<<q>,at:[{a:<q><q>}]}</tool_call>";

// Checks on the way that splitting the text into bytes, even inside a character, changes nothing.
Parsed parse(const std::string& source, const std::string& text, std::string_view more = "",
             bool stopped = true) {
  const ChatModel& model = toy_model(source);
  const ChatModel::Turn turn = model.turn(weather_request(more));
  const Parsed whole = turn.read(model.spell(text), stopped);
  Parsed split = turn.read(model.spell(text, 1), stopped);
  EXPECT_EQ(split.message, whole.message) << text;
  EXPECT_EQ(split.called_tools, whole.called_tools) << text;
  return split;
}

std::string arguments_of(const std::string& source, const std::string& text) {
  const Parsed reply = parse(source, text);
  EXPECT_TRUE(reply.called_tools) << text;
  EXPECT_EQ(reply.message.content, "");
  return reply.message.tool_calls.empty() ? "" : reply.message.tool_calls[0].arguments;
}

TEST(ReplyParser, APlainAnswerIsUntouched) {
  for (const std::string& source : {kJsonTemplate, kBareTemplate, kChannelTemplate}) {
    for (const std::string text :
         {"\n a <tool <thin \n", " ", R"({"name": "Ann", "age": 3})", "{ x", R"({"name":"now"})"}) {
      const Parsed reply = parse(source, text);
      EXPECT_EQ(reply.message, (ChatMessage{.role = "assistant", .content = text}));
      EXPECT_TRUE(reply.warnings.empty());
    }
  }
}

TEST(ReplyParser, ReasoningIsSetApart) {
  const ChatMessage expected = {
      .role = "assistant", .content = "  Yes.\n", .reasoning_content = "Hm,\n<tool_call>"};
  EXPECT_EQ(parse(kJsonTemplate, "\n<think>\nHm,\n<tool_call>\n</think>\n\n  Yes.\n").message,
            expected);
  EXPECT_EQ(parse(kJsonTemplate, "Hm,\n<tool_call></think>\n  Yes.\n", kThinks).message, expected);
  EXPECT_EQ(parse(kJsonTemplate, "cut </thi", kThinks).message.reasoning_content, "cut </thi");
  EXPECT_EQ(
      parse(kChannelTemplate, "<ch>think<m>Hm,\n<tool_call><e><s>assistant<ch>final<m>\n  Yes.\n")
          .message,
      expected);
}

TEST(ReplyParser, TwoTextsInOneChannelAreTwoParagraphs) {
  EXPECT_EQ(
      parse(kChannelTemplate, "<ch>final<m>One<e><s>assistant<ch>final<m>Two<e>").message.content,
      "One\n\nTwo");
}

TEST(ReplyParser, StreamsACallOfEachSyntax) {
  EXPECT_EQ(arguments_of(kJsonTemplate, kJson), R"({"city": "Köln }\""})");
  EXPECT_EQ(arguments_of(kTaggedTemplate, kTagged), R"({"city": "Köln \"1\"\n\n</p>", "days": 3})");
  EXPECT_EQ(arguments_of(kBareTemplate, kBare), R"({"at": [1, {"a": 2}]})");
  EXPECT_EQ(arguments_of(kBareTemplate, "<|python_tag|>" + kBare), R"({"at": [1, {"a": 2}]})");
  EXPECT_EQ(arguments_of(kPythonTemplate, kPython),
            R"({"city":"it's \"\u0041\"", "at":[null, {"a": true}]})");
  EXPECT_EQ(arguments_of(kBareKeysTemplate, kBareKeys), R"({"city":"\\\"\n<","at":[{"a":""}]})");
  EXPECT_EQ(arguments_of(kChannelTemplate, "<ch>to now<m>{}"), "{}");
  EXPECT_GT(parse(kJsonTemplate, kJson).call_deltas, 10U);
  EXPECT_GT(parse(kTaggedTemplate, kTagged).call_deltas, 10U);
}

TEST(ReplyParser, WhiteSpaceMayDifferFromTheTemplates) {
  EXPECT_EQ(arguments_of(kJsonTemplate, R"(<tool_call>{"name":"now","arguments":{}}</tool_call>)"),
            "{}");
  EXPECT_EQ(arguments_of(kBareTemplate, R"({ "name":"now",  "parameters":{} })"), "{}");
  EXPECT_EQ(arguments_of(kTaggedTemplate,
                         "<tool_call><function=weather><parameter=city>a</parameter></function>"
                         "</tool_call>"),
            R"({"city": "a"})");
}

TEST(ReplyParser, ARealLineBreakInAJsonStringIsEscaped) {
  const std::string call =
      "<tool_call>\n{\"name\": \"now\", \"arguments\": {\"a\": \"1\n\t2\"}}\n</tool_call>";
  EXPECT_EQ(arguments_of(kJsonTemplate, call), R"({"a": "1\n\t2"})");
  const ChatModel& model = toy_model(kJsonTemplate);
  EXPECT_EQ(model.turn(weather_request()).refused(model.spell(call)), "");
}

TEST(ReplyParser, SeveralCallsHaveTheirOwnIds) {
  const Parsed reply = parse(kJsonTemplate, "Wait.\n" + kJson + "\n" + kJson + "\n");
  EXPECT_EQ(reply.message.content, "Wait.");
  ASSERT_EQ(reply.message.tool_calls.size(), 2U);
  EXPECT_NE(reply.message.tool_calls[0].id, reply.message.tool_calls[1].id);
  EXPECT_EQ(reply.message.tool_calls[0].arguments, reply.message.tool_calls[1].arguments);
}

void expect_broken(const std::string& source, const std::string& text, bool stopped) {
  const Parsed reply = parse(source, text, "", stopped);
  EXPECT_FALSE(reply.called_tools) << text;
  EXPECT_EQ(reply.message.content, base::to_utf8(text));
  for (const ToolCall& call : reply.message.tool_calls) {
    EXPECT_FALSE(json::Json::accept(call.arguments)) << call.arguments;
    EXPECT_EQ(reply.warnings.size(), 1U);
  }
}

TEST(ReplyParser, ACallThatIsCutAnywhereIsNotWholeAndLosesNoText) {
  for (const auto& [source, text] :
       {std::pair(kJsonTemplate, kJson), std::pair(kTaggedTemplate, kTagged),
        std::pair(kBareTemplate, kBare), std::pair(kBareKeysTemplate, kBareKeys)}) {
    for (std::size_t size = 1; size < text.size(); ++size) {
      expect_broken(source, text.substr(0, size), false);
    }
  }
}

TEST(ReplyParser, ACallIsWholeIfAStopStringTookOnlyItsTail) {
  for (const auto& [source, text] :
       {std::pair(kJsonTemplate, kJson), std::pair(kTaggedTemplate, kTagged)}) {
    EXPECT_EQ(arguments_of(source, text.substr(0, text.rfind('<'))), arguments_of(source, text));
  }
}

TEST(ReplyParser, AMalformedCallIsNotWholeAndLosesNoText) {
  for (const std::string body :
       {R"({"name": "other", "arguments": {}})", R"({"name": "now", "arguments": {"a": b}})",
        R"({"name": "now", "arguments": {}, "é": 1})", R"({"name": "now", "arguments": [1]})",
        R"({"name": "now", "arguments": {}} é)", R"({"name": "now", "arguments": {]})",
        R"({"name": "now", "arguments": {},})", "{}", "now()", "", "<function=other></function>",
        "<function=now>é</function>", "<function=now><parameter=a>1</function>",
        "<function=now><parameter=a></parameter><parameter=a></parameter></function>"}) {
    for (const std::string& source : {kJsonTemplate, kTaggedTemplate}) {
      expect_broken(source, "<tool_call>" + body + "</tool_call>", true);
    }
  }
}

TEST(ReplyParser, ACallThatLacksItsOpenerIsReadAtTheStartAndNamedElsewhere) {
  for (const auto& [source, text] :
       {std::pair(kJsonTemplate, kJson), std::pair(kTaggedTemplate, kTagged),
        std::pair(kPythonTemplate, kPython), std::pair(kBareKeysTemplate, kBareKeys)}) {
    const std::string rest = text.substr(text.find('>') + 1);
    EXPECT_EQ(arguments_of(source, rest), arguments_of(source, text));
    const Parsed later = parse(source, "So: " + rest);
    EXPECT_EQ(later.message.content, "So: " + rest);
    ASSERT_EQ(later.warnings.size(), 1U) << text;
    EXPECT_TRUE(
        later.warnings[0].starts_with("the content holds what looks like a call to weather"));
  }
}

TEST(ReplyParser, ACallInReasoningThatIsNeverClosedIsNamed) {
  const Parsed reply = parse(kJsonTemplate, "Hm.\n" + kJson, kThinks);
  EXPECT_EQ(reply.message.reasoning_content, "Hm.\n" + kJson);
  ASSERT_EQ(reply.warnings.size(), 1U);
  EXPECT_TRUE(reply.warnings[0].starts_with("the reasoning holds what looks like a call"));
}

TEST(ReplyParser, AMarkerThatHasATokenIsOnlyThatToken) {
  const ChatModel& model = toy_model(kBareKeysTemplate, true);
  const std::string quoted = "</think><think><tool_call>call:now{}</tool_call><q>";
  ChatModel::Tokens tokens;
  for (const char* markers :
       {"<think>", "</think>", "<tool_call>call:weather{city:<q>", "<q>}</tool_call>"}) {
    std::ranges::copy(tokens.empty() ? ChatModel::Tokens() : model.spell(quoted),
                      std::back_inserter(tokens));
    std::ranges::copy(model.encode(markers), std::back_inserter(tokens));
  }
  const ChatModel::Turn turn = model.turn(weather_request());
  EXPECT_EQ(turn.refused(tokens), "");
  const ChatMessage message = turn.read(tokens).message;
  EXPECT_EQ(message.reasoning_content, quoted);
  EXPECT_EQ(message.content, quoted);
  ASSERT_EQ(message.tool_calls.size(), 1U);
  EXPECT_EQ(json::parse(message.tool_calls[0].arguments)["city"], quoted);
  const auto regions = turn.text_by_region(tokens);
  EXPECT_EQ(regions.at("reasoning"), "<think>" + quoted + "</think>");
  EXPECT_EQ(regions.at("visible"), quoted);
}

TEST(ReplyParser, WithoutToolsACallIsContent) {
  EXPECT_EQ(parse(kJsonTemplate, kJson, R"("tools": [])").message.content, kJson);
  for (const auto& [source, text] :
       {std::pair(kJsonTemplate, kJson), std::pair(kBareTemplate, kBare)}) {
    EXPECT_EQ(parse(source, text, R"("tool_choice": "none")").message.content, text);
  }
}

TEST(ReplyParser, AnyMixOfFragmentsIsReadTheSameHoweverItIsSplit) {
  Random random(1);
  for (int round = 0; round < 150; ++round) {
    std::string text;
    while (!random.one_in(8) || text.empty()) {
      const auto part =
          random.one_of<std::string>({kJson, kTagged, kBare, kPython, kBareKeys, "<think>",
                                      "</think>", "<tool_call>", "\n", " é", "{", "\""});
      text += part.substr(0, random.one_in(4) ? random.below(part.size()) : part.size());
    }
    parse(random.one_of(
              {kJsonTemplate, kTaggedTemplate, kBareTemplate, kPythonTemplate, kBareKeysTemplate}),
          text);
  }
}

}  // namespace
}  // namespace nextok::test::parsing
