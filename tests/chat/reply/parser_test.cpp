#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/utf8.h"
#include "chat/formats/scanners.h"
#include "chat/replies.h"

namespace nextok::test {
namespace {

const std::string kHermes =
    "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"Köln }\\\"\"}}\n</tool_call>";
const std::string kXml =
    "<tool_call>\n<function=weather>\n<parameter=city>\nKöln \"1\"\n\n</p>\n</parameter>\n"
    "<parameter=days>\n3\n</parameter>\n</function>\n</tool_call>";
const std::string kLlama = R"({"name": "weather", "parameters": {"at": [1, {"a": 2}]}})";

// Checks on the way that no split of the text changes the result, even one inside a character.
Parsed parse(const chat::ReplyFormat& format, const std::string& text) {
  const Parsed whole = parse_parts(format, {text});
  Random random(text.size());
  Parsed split;
  for (const std::size_t longest : {9U, 3U, 1U}) {
    std::vector<std::string> parts;
    for (std::size_t at = 0; at < text.size(); at += parts.back().size()) {
      parts.push_back(text.substr(at, 1 + random.below(longest)));
    }
    split = parse_parts(format, parts);
    EXPECT_EQ(split.message, whole.message) << text;
    EXPECT_EQ(split.called_tools, whole.called_tools) << text;
  }
  return split;
}

Parsed parse(const chat::CallFormat* tools, const std::string& text) {
  return parse(format_with(tools), text);
}

std::string arguments_of(const chat::CallFormat* tools, const std::string& text) {
  const Parsed reply = parse(tools, text);
  EXPECT_TRUE(reply.called_tools) << text;
  EXPECT_EQ(reply.message.content, "");
  return reply.message.tool_calls.at(0).arguments;
}

TEST(ReplyParser, APlainAnswerIsUntouched) {
  for (const chat::CallFormat* tools : {kNoFormat, kHermesFormat, kLlamaFormat}) {
    for (const std::string text : {"\n a <tool <thin \n", " ", R"({"name": "Ann", "age": 3})",
                                   "{ x", R"({"name": "now"})"}) {
      const Parsed reply = parse(tools, text);
      EXPECT_EQ(reply.message, (ChatMessage{.role = "assistant", .content = text}));
      EXPECT_TRUE(reply.warnings.empty());
    }
  }
}

TEST(ReplyParser, ReasoningIsSetApart) {
  chat::ReplyFormat format = format_with(kHermesFormat);
  const ChatMessage expected = {
      .role = "assistant", .content = "  Yes.\n", .reasoning_content = "Hm,\n<tool_call>"};
  EXPECT_EQ(parse(format, "\n<think>\nHm,\n<tool_call>\n</think>\n\n  Yes.\n").message, expected);
  format.starts_in_reasoning = true;
  EXPECT_EQ(parse(format, "Hm,\n<tool_call></think>\n  Yes.\n").message, expected);
  EXPECT_EQ(parse(format, "cut </thi").message.reasoning_content, "cut </thi");
}

TEST(ReplyParser, StreamsACallOfEachFormat) {
  EXPECT_EQ(arguments_of(kHermesFormat, kHermes), R"({"city": "Köln }\""})");
  EXPECT_EQ(arguments_of(kXmlFormat, kXml), R"({"city": "Köln \"1\"\n\n</p>", "days": 3})");
  EXPECT_EQ(arguments_of(kLlamaFormat, kLlama), R"({"at": [1, {"a": 2}]})");
  EXPECT_EQ(arguments_of(kLlamaFormat, "<|python_tag|>" + kLlama), R"({"at": [1, {"a": 2}]})");
  EXPECT_GT(parse(kHermesFormat, kHermes).call_deltas, 10U);
  EXPECT_GT(parse(kXmlFormat, kXml).call_deltas, 10U);
}

TEST(ReplyParser, TakesTheVariantsOfAJsonCall) {
  const auto of = [](const std::string& body) {
    return arguments_of(kHermesFormat, "<tool_call>" + body + "</tool_call>");
  };
  EXPECT_EQ(of(R"({"arguments": {"a":1} , "name": "now"})"), R"({"a":1})");
  EXPECT_EQ(of(R"({"type": "function", "name": "now"})"), "{}");
  EXPECT_EQ(of(R"({"name": "now", "arguments": "{\"a\": 1}"})"), R"({"a": 1})");
  EXPECT_EQ(of(R"({"name":"now","arguments":{"a":"</tool_call><think></think>"}})"),
            R"({"a":"</tool_call><think></think>"})");
}

TEST(ReplyParser, XmlValuesAreTypedByTheSchema) {
  for (const auto& [key, text, value] :
       std::vector<std::array<std::string, 3>>{{"city", "12", R"("12")"},
                                               {"city", "", R"("")"},
                                               {"days", " 1.5", "1.5"},
                                               {"days", "many", R"("many")"},
                                               {"hourly", "True", "true"},
                                               {"at", "[1, 2]", "[1, 2]"},
                                               {"zip", "12", R"("12")"},
                                               {"zip", "null", "null"},
                                               {"other", "12", "12"},
                                               {"other", "True", R"("True")"}}) {
    std::string call = "<tool_call><function=weather><parameter=";
    call.append(key).append(">\n").append(text).append("\n</parameter></function></tool_call>");
    EXPECT_EQ(arguments_of(kXmlFormat, call),
              std::string("{\"").append(key).append("\": ").append(value).append("}"));
  }
}

TEST(ReplyParser, SeveralCallsHaveTheirOwnIds) {
  const Parsed reply = parse(kHermesFormat, "Wait.\n" + kHermes + "\n" + kHermes + "\n");
  EXPECT_EQ(reply.message.content, "Wait.");
  ASSERT_EQ(reply.message.tool_calls.size(), 2U);
  EXPECT_NE(reply.message.tool_calls[0].id, reply.message.tool_calls[1].id);
  EXPECT_EQ(reply.message.tool_calls[0].arguments, reply.message.tool_calls[1].arguments);
}

void expect_broken(const chat::CallFormat* tools, const std::string& text) {
  const Parsed reply = parse(tools, text);
  EXPECT_FALSE(reply.called_tools) << text;
  EXPECT_EQ(reply.message.content, base::to_utf8(text));
  for (const ToolCall& call : reply.message.tool_calls) {
    chat::JsonNesting nesting;
    std::ranges::for_each(call.arguments, [&](char byte) { nesting.take(byte); });
    EXPECT_TRUE(call.arguments.empty() || nesting.depth != 0) << call.arguments;
    EXPECT_EQ(reply.warnings.size(), 1U);
  }
}

TEST(ReplyParser, ACallThatIsCutAnywhereIsNotWholeAndLosesNoText) {
  for (const auto& [tools, text] : {std::pair(kHermesFormat, kHermes), std::pair(kXmlFormat, kXml),
                                    std::pair(kLlamaFormat, kLlama)}) {
    for (std::size_t size = 1; size < text.size(); ++size) {
      expect_broken(tools, text.substr(0, size));
    }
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
    for (const chat::CallFormat* tools : {kHermesFormat, kXmlFormat}) {
      expect_broken(tools, "<tool_call>" + body + "</tool_call>");
    }
  }
}

TEST(ReplyParser, ABareCallThatDecodingCannotHaveConstrainedIsContent) {
  chat::ReplyFormat format = format_with(kLlamaFormat);
  const std::vector<std::string> spellings = {R"({"name":"weather","parameters":{"a":1}})",
                                              R"({"name": "weather", "arguments": {}})",
                                              R"({"parameters": {}, "name": "weather"})"};
  for (const std::string& text : spellings) {
    EXPECT_TRUE(parse(format, text).called_tools) << text;
  }
  format.tools.at("weather").is_constrained = true;
  for (const std::string& text : spellings) {
    const Parsed reply = parse(format, text);
    EXPECT_EQ(reply.message, (ChatMessage{.role = "assistant", .content = text}));
    EXPECT_EQ(reply.warnings.size(), 1U);
  }
  EXPECT_TRUE(parse(format, " " + kLlama).called_tools);
  EXPECT_TRUE(parse(format, R"({"type": "function", )" + kLlama.substr(1)).called_tools);
}

TEST(ReplyParser, WithoutToolsACallIsContent) {
  EXPECT_EQ(parse(kNoFormat, kHermes).message.content, kHermes);
  EXPECT_EQ(parse(format_with(kLlamaFormat, chat::ToolChoice::none), kLlama).message.content,
            kLlama);
}

TEST(ReplyParser, AnyMixOfFragmentsIsReadTheSameHoweverItIsSplit) {
  Random random(1);
  for (int round = 0; round < 150; ++round) {
    std::string text;
    while (!random.one_in(8) || text.empty()) {
      const auto part = random.one_of<std::string>(
          {kHermes, kXml, kLlama, "<think>", "</think>", "<tool_call>", "\n", " é", "{", "\""});
      text += part.substr(0, random.one_in(4) ? random.below(part.size()) : part.size());
    }
    parse(random.one_of({kHermesFormat, kXmlFormat, kLlamaFormat}), text);
  }
}

}  // namespace
}  // namespace nextok::test
