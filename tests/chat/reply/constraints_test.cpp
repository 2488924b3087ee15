#include "chat/reply/constraints.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "chat/reply/schemas.h"
#include "chat/toy_templates.h"
#include "decode/toy_models.h"

namespace nextok::test::constraints {
namespace {

const chat::ConstraintFactory& factory() {
  static const chat::ConstraintFactory made(vocabulary_of({"<end>", "a", "b", "c"}), {});
  return made;
}

json::OrderedJson request_of(const std::string& fields) {
  return json::parse_ordered("{" + fields + "}");
}

std::string tool(const std::string& name, const std::string& more) {
  return R"({"type": "function", "function": {"name": ")" + name + "\", " + more + "}}";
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
    const json::OrderedJson request = weather_request(fields);
    EXPECT_EQ(field_at_fault([&] { return toy_model(kJsonTemplate).turn(request); }), field);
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

// Which of <think>, </think>, 1 and < may come first after a raw prompt, as bits from the lowest.
std::uint32_t first_tokens(const std::string& fields, Token prompt) {
  const Vocabulary vocabulary(std::vector<TokenInfo>{{"<think>"}, {"</think>"}, {"1"}, {"<"}},
                              {.markers = {"<think>", "</think>", "", ""}});
  const chat::ConstraintFactory own(vocabulary, {"<think>", "</think>"});
  std::vector<std::string> warnings;
  PickState picks({.prompt = {prompt},
                   .vocabulary = vocabulary,
                   .constraints = own.for_raw_prompt(request_of(fields), warnings)()});
  return picks.mask(4)[0] & 0b1111U;
}

TEST(ConstraintFactory, ARawPromptGetsOnlyTheAnswer) {
  EXPECT_EQ(first_tokens(R"("json_schema": {"const": 1})", 2), 0b0100U);
  EXPECT_EQ(first_tokens(R"("json_schema": {"const": 1})", 0), 0b1111U);
}

TEST(ConstraintFactory, AGrammarMayAskForAMarkersToken) {
  EXPECT_EQ(first_tokens(R"("regex": "<think>1")", 2), 0b1001U);
}

TEST(SchemaCache, SharesWhatIsTheSameWithinAScope) {
  chat::SchemaCache cache;
  const chat::MarkedFormat format({}, {});
  const auto compile = [&](const std::string& more) {
    return cache.compile({request_of(R"("json_schema": {"required": ["a"]})" + more), ""}, format,
                         {});
  };
  const auto first = compile("");
  EXPECT_EQ(compile(R"(, "seed": 1)"), first);
  for (const char* more :
       {R"(, "open_objects": true)", R"(, "cache_scope": "b")", R"(, "cache_prompt": false)"}) {
    EXPECT_NE(compile(more), first) << more;
  }
  for (int index = 0; index < 40; ++index) {  // Each may grow, and so counts for much.
    cache.compile({request_of(R"("grammar": "root ::= [a]{)" + std::to_string(index) + "}\""), ""},
                  format, {});
  }
  EXPECT_NE(compile(""), first);
}

TEST(ConstraintFactory, OnlyTheToolWithABadSchemaIsLeftFree) {
  const ChatModel& model = toy_model(kPythonTemplate);
  const ChatModel::Turn turn = model.turn(
      weather_request(R"("tools": [)" + tool("now", R"("parameters": {"maxProperties": 0})") +
                      ", " + tool("weather", R"("parameters": {"type": "text"})") + "]"));
  EXPECT_EQ(turn.refused(model.spell("<tool_call>[weather(a=[1]), now(a")), "a");
  EXPECT_EQ(turn.refused(model.spell("<tool_call>[weather(a=b")), "b");
  const std::vector<std::string>& warnings = turn.prompt.warnings;
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_TRUE(warnings[0].starts_with("tools[1].function.parameters: ")) << warnings[0];
}

}  // namespace
}  // namespace nextok::test::constraints
