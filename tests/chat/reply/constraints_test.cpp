#include "chat/reply/constraints.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "chat/replies.h"
#include "chat/reply/schemas.h"

namespace nextok::test::constraints {
namespace {

const chat::ConstraintFactory& factory() {
  static const chat::ConstraintFactory made(vocabulary_of({"<end>", "a", "b", "c"}),
                                            chat_markers());
  return made;
}

json::OrderedJson request_of(const std::string& fields) {
  return json::parse_ordered("{" + fields + "}");
}

std::string tool(const std::string& name, const std::string& more) {
  return R"({"function": {"name": ")" + name + "\", " + more + "}}";
}

TEST(ConstraintFactory, MakesNothingWhereAnyReplyIsAllowed) {
  std::vector<std::string> warnings;
  for (const char* fields : {"", R"("grammar": "")", R"("response_format": {"type": "text"})"}) {
    EXPECT_FALSE(factory().for_raw_prompt(request_of(fields), warnings)) << fields;
    EXPECT_EQ(chat::json_field(request_of(fields)), std::nullopt);
  }
  EXPECT_TRUE(warnings.empty());
}

TEST(ConstraintFactory, OnlyASchemaAsksForJson) {
  EXPECT_EQ(chat::json_field(request_of(R"("json_schema": true)")), "json_schema");
  EXPECT_EQ(chat::json_field(request_of(R"("response_format": {"type": "json_object"})")),
            "response_format");
  EXPECT_EQ(chat::json_field(request_of(R"("grammar": "root ::= [a]")")), std::nullopt);
}

TEST(ConstraintFactory, ErrorsCarryTheirField) {
  for (const auto& [fields, field] : std::vector<std::pair<std::string, std::string>>{
           {R"("grammar": "root ::= a")", "grammar"},
           {R"("grammar": "root ::= [a]", "json_schema": {})", "grammar"},
           {R"("json_schema": false)", "json_schema"},
           {R"("json_schema": {"not": {}})", "json_schema"},
           {R"("response_format": {"type": "xml"})", "response_format.type"},
           {R"("response_format": {"type": "json_schema", "json_schema": {"schema": {"type": 1}}})",
            "response_format.json_schema.schema"},
           {R"("tools": [)" + tool("now", R"("strict": true, "parameters": {"not": {}})") + "]",
            "tools[0].function.parameters"}}) {
    chat::ReplyFormat format = format_with(kHermesFormat);
    std::vector<std::string> warnings;
    const json::OrderedJson request = request_of(fields);
    EXPECT_EQ(field_at_fault([&] { return factory().for_turn(request, format, warnings); }), field);
  }
}

TEST(ConstraintFactory, AGrammarThatFailsDuringAReplyCarriesItsField) {
  const auto make =
      factory().for_grammar(Grammar::from_gbnf("root ::= [a] root [b] | [a] root [c] | [b]"));
  PickState picks({.vocabulary = vocabulary_of({"<end>", "a", "b", "c"}), .constraints = make()});
  const std::vector<float> row = {0, 100, 0, 0};
  const auto pick_many = [&] {
    for (int step = 0; step < 20; ++step) {
      Picked picked = picks.pick(row);
      picks.advance(picked);
    }
  };
  EXPECT_EQ(field_at_fault(pick_many), "grammar");
}

TEST(ConstraintFactory, ARawPromptGetsOnlyTheAnswer) {
  const Vocabulary vocabulary(std::vector<TokenInfo>{{"<think>"}, {"</think>"}, {"1"}, {"<"}},
                              {.markers = chat_markers()});
  const chat::ConstraintFactory own(vocabulary, chat_markers());
  const json::OrderedJson request = request_of(R"("json_schema": {"const": 1})");
  std::vector<std::string> warnings;
  const auto first_mask = [&](const auto& make, std::vector<Token> prompt) {
    PickState picks({.prompt = std::move(prompt), .vocabulary = vocabulary, .constraints = make()});
    return picks.mask(4)[0] & 0b1111U;
  };
  EXPECT_EQ(first_mask(own.for_raw_prompt(request, warnings), {2}), 0b0100U);
  EXPECT_EQ(first_mask(own.for_raw_prompt(request, warnings), {0}), 0b1111U);
  chat::ReplyFormat format = {.markers = chat_markers()};
  EXPECT_EQ(first_mask(own.for_turn(request, format, warnings), {2}), 0b1101U);
}

TEST(SchemaCache, SharesWhatIsTheSameWithinAScope) {
  chat::SchemaCache cache;
  const auto compile = [&](const std::string& more) {
    return cache.compile({request_of(R"("json_schema": {"required": ["a"]})" + more), ""}, {});
  };
  const auto first = compile("");
  EXPECT_EQ(compile(R"(, "seed": 1)"), first);
  for (const char* more :
       {R"(, "open_objects": true)", R"(, "cache_scope": "b")", R"(, "cache_prompt": false)"}) {
    EXPECT_NE(compile(more), first) << more;
  }
  for (int index = 0; index < 40; ++index) {  // Each may grow, and so counts for much.
    cache.compile({request_of(R"("grammar": "root ::= [a]{)" + std::to_string(index) + "}\""), ""},
                  {});
  }
  EXPECT_NE(compile(""), first);
}

TEST(ConstraintFactory, OnlyTheToolWithABadSchemaIsLeftFree) {
  chat::ReplyFormat format = format_with(kHermesFormat, chat::ToolChoice::required);
  std::vector<std::string> warnings;
  const std::string tools = R"("tools": [)" + tool("now", R"("parameters": {})") + ", " +
                            tool("weather", R"("parameters": {"type": "text"})") + "]";
  EXPECT_EQ(factory().for_turn(request_of(tools), format, warnings)().size(), 2U);
  EXPECT_TRUE(format.tools.at("now").is_constrained);
  EXPECT_FALSE(format.tools.at("weather").is_constrained);
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_TRUE(warnings[0].starts_with("tools[1].function.parameters: ")) << warnings[0];
}

}  // namespace
}  // namespace nextok::test::constraints
