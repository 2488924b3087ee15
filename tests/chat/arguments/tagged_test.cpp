// Which tagged arguments a schema allows, and how they are read back.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "chat/toy_templates.h"

namespace nextok::test::tagged {
namespace {

std::string parameter(const std::string& key, const std::string& text) {
  return "\n<parameter=" + key + ">\n" + text + "\n</parameter>";
}

// The arguments of a call that has these parameters, or "refused", or "malformed".
std::string outcome(const std::string& schema, const std::string& parameters) {
  const ChatModel& model = toy_model(kTaggedTemplate);
  const ChatModel::Turn turn = model.turn(
      weather_request(R"("tools": [{"type": "function", "function": {"name": "f", "parameters": )" +
                      schema + "}}]"));
  const ChatModel::Tokens call =
      model.spell("<tool_call>\n<function=f>" + parameters + "\n</function>\n</tool_call>");
  if (!turn.refused(call).empty()) {
    return "refused";
  }
  const Parsed parsed = turn.read(call);
  return parsed.called_tools ? parsed.message.tool_calls.at(0).arguments : "malformed";
}

// The same for one value.
std::string value_of(const std::string& schema, const std::string& text) {
  const std::string read =
      outcome(R"({"properties": {"a": )" + schema + "}}", parameter("a", text));
  return read.starts_with('{') ? read.substr(6, read.size() - 7) : read;
}

TEST(TaggedArguments, HaveTheKeysOfTheSchemaInAnyOrder) {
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

TEST(TaggedArguments, AStringHoldsAnyTextButItsCloser) {
  for (const std::string text :
       {"", "\n", "\n\"é\\n\"\t\n", "</p>\n</parameter\n</function>\n</tool_call>", "null"}) {
    EXPECT_EQ(value_of(R"({"type": "string", "maxLength": 10000})", text), json::dump(text));
    EXPECT_EQ(value_of(R"({"type": "string"})", text), json::dump(text));
  }
  for (const std::string text : {"a</parameter>b", "a\n</parameter>b", "\xFF", "\n\xA9"}) {
    EXPECT_EQ(value_of(R"({"type": "string"})", text), "refused") << text;
  }
  EXPECT_EQ(value_of(R"({"type": "array"})", R"(["</parameter>"])"), R"(["</parameter>"])");
  EXPECT_EQ(value_of(R"({"enum": ["a</parameter>", "b"]})", "a"), "refused");
}

TEST(TaggedArguments, TheLineBreaksAroundAStringDoNotCount) {
  const std::string schema = R"({"minLength": 2, "maxLength": 2})";
  EXPECT_EQ(value_of(schema, "é\n"), R"("é\n")");
  EXPECT_EQ(value_of(schema, "abc"), "refused");
}

TEST(TaggedArguments, OtherValuesAreJsonOrAsPythonPrintsThem) {
  EXPECT_EQ(value_of(R"({"type": "boolean"})", "True"), "true");
  EXPECT_EQ(value_of(R"({"enum": [false, null]})", "None"), "null");
  EXPECT_EQ(value_of(R"({"enum": [false, null]})", "True"), "refused");
  EXPECT_EQ(value_of(R"({"type": "integer"})", "many"), "refused");
  EXPECT_EQ(value_of(R"({"type": "number"})", " 1.5 "), "1.5");
  EXPECT_EQ(value_of(R"({"items": {"type": "string"}})", R"(["1", '"'])"), R"(["1", "\""])");
  EXPECT_EQ(value_of(R"({"type": ["string", "null"]})", "12"), R"("12")");
  EXPECT_EQ(value_of(R"({"type": ["string", "null"]})", "null"), "null");
  EXPECT_EQ(value_of("true", "1.5"), "1.5");
  EXPECT_EQ(value_of("true", "1.5.2"), R"("1.5.2")");
}

TEST(TaggedArguments, NoStringIsReadAsAValueThatIsNotValid) {
  const std::string schema = R"({"anyOf": [{"type": "string"}, {"type": "integer", "maximum": 5},
      {"const": true}, {"type": "null"}, {"type": "array", "maxItems": 0}]})";
  for (const std::string text : {"6", "1.5", "1e0", "false", "False", "[1]"}) {
    EXPECT_EQ(value_of(schema, text), "refused") << text;
  }
  for (const std::string text : {"06", " 6", "6\n", "6 m", "2024-01-01", "falsey", "{}"}) {
    EXPECT_EQ(value_of(schema, text), json::dump(text));
  }
  for (const std::string text : {"5", "true", "null", "[]"}) {
    EXPECT_EQ(value_of(schema, text), text);
  }
}

TEST(TaggedArguments, NoKeyComesTwice) {
  const std::string schema = R"({"additionalProperties": {"type": "string"}})";
  EXPECT_EQ(outcome(schema, parameter("x y", "1")), R"({"x y": "1"})");
  EXPECT_EQ(outcome(schema, parameter("x", "1") + parameter("x", "1")), "refused");
  EXPECT_EQ(value_of(R"({"type": "object"})", R"({"x": 1, 'x': 1})"), "refused");
}

TEST(TaggedArguments, KeepTheirTypesWhereTheSchemaCannotBeEnforced) {
  const std::string schema = R"({"$defs": {"A": {"enum": ["x"]}, "B": {"$ref": "#/$defs/B"}},
      "properties": {"a": {"anyOf": [{"$ref": "#/$defs/A"}, {"type": "null"}]},
                     "b": {"$ref": "#/$defs/B"}, "c": {"type": "text"}}})";
  EXPECT_EQ(outcome(schema, parameter("a", "1") + parameter("b", "1")), R"({"a": "1", "b": 1})");
}

}  // namespace
}  // namespace nextok::test::tagged
