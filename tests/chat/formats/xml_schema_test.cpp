// Which calls in Qwen XML a schema allows, and how they are read back.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "chat/replies.h"
#include "chat/reply/constraints.h"
#include "nextok/decode.h"
#include "tokenizer/byte_bpe.h"

namespace nextok::test::xml_calls {
namespace {

std::string parameter(const std::string& key, const std::string& text) {
  return "\n<parameter=" + key + ">\n" + text + "\n</parameter>";
}

// The arguments of a call that has these parameters, or "refused", or "malformed".
std::string outcome(const std::string& schema, const std::string& parameters) {
  static const Vocabulary vocabulary = tokenizer_of().vocabulary();
  static const chat::ConstraintFactory factory(vocabulary, {});
  const auto format = std::make_shared<chat::ReplyFormat>(chat::ReplyFormat{
      .call_format = kXmlFormat, .tools = {{"f", {}}}, .tool_choice = chat::ToolChoice::required});
  const auto fields = json::parse_ordered(
      R"({"tools": [{"function": {"name": "f", "strict": true, "parameters": )" + schema + "}}]}");
  std::vector<std::string> warnings;
  const auto make_constraints = factory.for_turn(fields, *format, warnings);
  PickState picks({.vocabulary = vocabulary, .constraints = make_constraints()});
  const std::string call = "<tool_call>\n<function=f>" + parameters + "\n</function>\n</tool_call>";
  for (const char byte : call) {
    Picked picked = {.token = kFirstByte + static_cast<std::uint8_t>(byte)};
    if (!picks.allows_next(picked.token, vocabulary.size())) {
      return "refused";
    }
    picks.advance(picked);
  }
  chat::ReplyParser parser(format, 0);
  parser.push({.text = call});
  parser.finish();
  return parser.called_tools() ? parser.message().tool_calls.at(0).arguments : "malformed";
}

// The same for one value.
std::string value_of(const std::string& schema, const std::string& text) {
  const std::string read =
      outcome(R"({"properties": {"a": )" + schema + "}}", parameter("a", text));
  return read.starts_with('{') ? read.substr(6, read.size() - 7) : read;
}

TEST(XmlCalls, HaveTheKeysOfTheSchemaInAnyOrder) {
  const std::string schema = R"({"$ref": "#/$defs/A", "$defs": {"A": {"required": ["b"],
      "properties": {"a": {"type": "string"}, "b": {"type": "string"}}}}})";
  const std::string a = parameter("a", "1");
  const std::string b = parameter("b", "2");
  EXPECT_EQ(outcome(schema, a + b), R"({"a": "1", "b": "2"})");
  EXPECT_EQ(outcome(schema, b + a), R"({"b": "2", "a": "1"})");
  EXPECT_EQ(outcome(schema, b), R"({"b": "2"})");
  for (const std::string& wrong : {std::string(), a, b + b, b + parameter("c", "")}) {
    EXPECT_EQ(outcome(schema, wrong), "refused") << wrong;
  }
}

TEST(XmlCalls, AStringHoldsAnyTextButItsCloser) {
  for (const std::string text :
       {"", "\n", "\n\"é\\n\"\t\n", "</p>\n</parameter\n</function>\n</tool_call>", "null"}) {
    EXPECT_EQ(value_of(R"({"type": "string", "maxLength": 10000})", text), json::dump(text));
  }
  for (const std::string& text : {std::string("a</parameter>b"), std::string("a\n</parameter>b"),
                                  std::string("a\n</parameter\0b", 15), std::string("\xFF")}) {
    EXPECT_EQ(value_of(R"({"type": "string"})", text), "refused") << text;
  }
  EXPECT_EQ(value_of(R"({"type": "array"})", R"(["</parameter>"])"), "refused");
  const std::string escaped = R"(["\u003c/parameter>"])";
  EXPECT_EQ(value_of(R"({"const": ["</parameter>"]})", escaped), escaped);
  EXPECT_EQ(value_of(R"({"type": "array"})", R"(["<\/parameter>"])"), R"(["<\/parameter>"])");
}

TEST(XmlCalls, TheLineBreaksAroundAStringDoNotCount) {
  const std::string schema = R"({"minLength": 2, "maxLength": 2})";
  EXPECT_EQ(value_of(schema, "é\n"), R"("é\n")");
  EXPECT_EQ(value_of(schema, "é"), "refused");
  EXPECT_EQ(value_of(schema, "abc"), "refused");
}

TEST(XmlCalls, OtherValuesAreJsonOrAsPythonPrintsThem) {
  EXPECT_EQ(value_of(R"({"type": "boolean"})", "True"), "true");
  EXPECT_EQ(value_of(R"({"enum": [false, null]})", "None"), "null");
  EXPECT_EQ(value_of(R"({"enum": [false, null]})", "True"), "refused");
  EXPECT_EQ(value_of(R"({"type": "integer"})", "many"), "refused");
  EXPECT_EQ(value_of(R"({"items": {"type": "string"}})", R"(["1"])"), R"(["1"])");
  EXPECT_EQ(value_of("true", "1.5"), "1.5");
  EXPECT_EQ(value_of("true", "1.5.2"), R"("1.5.2")");
}

TEST(XmlCalls, NoStringIsReadAsAValueThatIsNotValid) {
  const std::string schema = R"({"anyOf": [{"type": "string"}, {"type": "integer", "maximum": 5},
      {"const": true}, {"type": "null"}, {"type": "array", "maxItems": 0}]})";
  for (const std::string text : {"6", " 6\n", "1.5", "1e0", "false", "False ", "[1]", "\n{}"}) {
    EXPECT_EQ(value_of(schema, text), "refused") << text;
  }
  for (const std::string text : {"06", "6 m", "2024-01-01", "falsey", "\uFEFF6"}) {
    EXPECT_EQ(value_of(schema, text), json::dump(text));
  }
  for (const std::string text : {"5", "true", "null", "[]"}) {
    EXPECT_EQ(value_of(schema, text), text);
  }
}

TEST(XmlCalls, NoKeyComesTwice) {
  const std::string schema = R"({"additionalProperties": {"type": "string"}})";
  EXPECT_EQ(outcome(schema, parameter("x y", "1")), R"({"x y": "1"})");
  EXPECT_EQ(outcome(schema, parameter("x", "1") + parameter("x", "1")), "refused");
  EXPECT_EQ(value_of(R"({"type": "object"})", R"({"x": 1, "x": 1})"), "refused");
}

}  // namespace
}  // namespace nextok::test::xml_calls
