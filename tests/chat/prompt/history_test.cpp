// Conversations as agents send them, under templates that would refuse or drop some of them.

#include <gtest/gtest.h>

#include <string>

#include "chat/toy_templates.h"

namespace nextok::test::history {
namespace {

// It takes a system message only first, and knows nothing of tools.
const std::string kStrict =
    "{% for m in messages %}{% if m.role == 'tool' or (m.role == 'system' and not loop.first) %}"
    "{{ raise_exception('No') }}{% endif %}[{{ m.role }}]{{ m.content }}{% endfor %}";

chat::Prompt render(const std::string& source, const std::string& messages,
                    const std::string& tools = "null") {
  return chat::PromptRenderer({.source = source})
      .render(json::parse_ordered(R"({"add_generation_prompt": false, "messages": [)" + messages +
                                  R"(], "tools": )" + tools + "}"));
}

std::string text(const std::string& source, const std::string& messages) {
  const chat::Prompt prompt = render(source, messages);
  EXPECT_EQ(prompt.warnings, std::vector<std::string>());
  return chat::text_of(prompt.spans);
}

std::string say(const std::string& role, const std::string& content) {
  return fmt::format(R"({{"role": "{}", "content": "{}"}})", role, content);
}

std::string call(const std::string& id, const std::string& arguments = "{}") {
  return fmt::format(R"({{"id": "{}", "function": {{"name": "f", "arguments": {}}}}})", id,
                     arguments);
}

std::string calling(const std::string& calls, const std::string& content = "null") {
  return fmt::format(R"({{"role": "assistant", "content": {}, "tool_calls": [{}]}})", content,
                     calls);
}

std::string result(const std::string& id, const std::string& content) {
  return fmt::format(R"(,{{"role": "tool", "tool_call_id": "{}", "content": "{}"}})", id, content);
}

TEST(History, ArgumentsOfAnyKindReachTheTemplateAsAnObject) {
  const std::string source = template_with_calls("<c>{{ c.name }}{{ c.arguments | tojson }}");
  for (const auto& [given, shown] : std::vector<std::pair<std::string, std::string>>{
           {R"("{\"z\":1,\"a\":2}")", R"({"z": 1, "a": 2})"},
           {R"("{\"a\": \"cut")", R"({"arguments": "{\"a\": \"cut"})"},
           {R"("null")", "{}"},
           {"null", "{}"},
           {R"(" ")", "{}"},
           {R"("[1]")", R"({"arguments": [1]})"},
           {"[1]", R"({"arguments": [1]})"},
           {R"("\"{\\\"a\\\": 1}\"")", R"({"a": 1})"},
           {R"("{\"a\": \"\\ud83d \ud83d\ude00\udc00\"}")",
            "{\"a\": \"\uFFFD \U0001F600\uFFFD\"}"}}) {
    EXPECT_EQ(text(source, calling(call("1", given))), "null[assistant]<c>f" + shown + "<eot>");
  }
}

TEST(History, ReasoningMayHaveEitherName) {
  for (const std::string key : {"reasoning", "reasoning_content"}) {
    EXPECT_EQ(
        text(kJsonTemplate, R"({"role": "assistant", "content": "A", ")" + key + R"(": "R"})"),
        "null[assistant]<think>R</think>A<eot>");
  }
}

TEST(History, NullContentBesideCallsStaysNullWhereTheTemplateTakesIt) {
  const auto source = [](const std::string& content) {
    return "{% for m in messages %}" + content +
           "{% for t in m.tool_calls or [] %}<c>{{ t.function | tojson }}{% endfor %}{% endfor %}";
  };
  const std::string written = R"(<c>{"name": "f", "arguments": {}})";
  const std::string turn = source("{% if m.content is not none %}<turn>{{ m.content }}{% endif %}");
  EXPECT_EQ(text(turn, calling(call("1"))), written);
  EXPECT_EQ(text(turn, calling(call("1"), R"("")")), "<turn>" + written);
  EXPECT_EQ(text(source("{{ m.content }}"), calling(call("1"))), written);
  EXPECT_EQ(text(source("{{ m.content + '' }}"), calling(call("1"))), written);
}

TEST(History, SystemMessagesAreMergedAndLeaveTheEarlierPromptAsItWas) {
  const std::string start = say("system", "A") + "," + say("developer", "B") + "," +
                            say("user", "C") + "," + say("assistant", "D");
  const std::string rest =
      "," + say("developer", "E") + "," + say("user", "F") + "," + say("system", "G");
  EXPECT_EQ(text(kStrict, start), "[system]A\n\nB[user]C[assistant]D");
  EXPECT_EQ(text(kStrict, start + rest), text(kStrict, start) + "[user]E\n\nF\n\nG");
  EXPECT_EQ(
      text("{% for m in messages if m.role != 'system' %}[{{ m.content }}]{% endfor %}", start),
      "[A\n\nB\n\nC][D]");
  EXPECT_EQ(text("{% for m in messages %}[{{ m.content }}]{% endfor %}", start), "[A][B][C][D]");
}

TEST(History, ParallelCallsAreSplitForATemplateThatShowsOne) {
  const std::string messages = calling(call("1", R"({"a": 1})") + "," + call("2"), R"("So")") +
                               result("2", "two") + result("1", "one");
  EXPECT_EQ(text(kBareTemplate, messages),
            R"(null[assistant]So{"name": "f", "parameters": {"a": 1}}<eot>[tool]one<eot>)"
            R"([assistant]{"name": "f", "parameters": {}}<eot>[tool]two<eot>)");
}

TEST(History, ResultsFollowTheirCalls) {
  const std::string source =
      template_with_calls("<c>{{ c.name }} {{ t.id }}{{ c.arguments | tojson }}");
  const std::string expected =
      "null[assistant]<c>f 1{}<eot>[tool]one<eot>[assistant]<c>f 2{}<c>f "
      "3{}<eot>[tool]two<eot>[tool]three<eot>[system]S<eot>";
  const std::string calls =
      calling(call("1")) + "," + calling(call("2") + "," + call("3")) + "," + say("system", "S");
  EXPECT_EQ(text(source, calls + result("3", "three") + result("1", "one") + result("?", "two")),
            expected);
}

TEST(History, AResultWithNoCallBecomesTheUsersTextWhereItWouldBeDropped) {
  const std::string source =
      "{% for m in messages if m.role != 'tool' or messages[1].tool_calls %}[{{ m.role }}]{{ "
      "m.content or '' }}"
      "{% for t in m.tool_calls or [] %}<c>{{ t.function | tojson }}{% endfor %}{% endfor %}";
  EXPECT_TRUE(text(source, say("assistant", "A") + result("1", "one"))
                  .starts_with("[assistant]A[user]<tool_response>\none"));
}

TEST(History, ASystemMessageIsKeptWhereATemplateDropsItOnlySometimes) {
  const std::string source =
      "{# 'developer' #}{% for m in messages if m.role != 'developer' and (m.role != 'system' or "
      "messages[-1].role == 'user') %}[{{ m.role }}]{{ m.content }}{% endfor %}";
  const std::string start = say("developer", "A") + "," + say("user", "B");
  EXPECT_EQ(text(source, start), "[system]A[user]B");
  EXPECT_EQ(text(source, start + "," + say("assistant", "C")), "[user]A\n\nB[assistant]C");
  EXPECT_EQ(text(source, say("system", "A")), "[user]A");
}

TEST(History, IdsGetTheFormThatTheTemplateNeeds) {
  const std::string results = "{% for m in messages %}{{ m.tool_call_id }}{% endfor %}";
  const std::string messages = calling(call("call_long_id")) + result("call_long_id", "");
  const std::string nine = template_with_calls(
      "{{ raise_exception('No') if t.id | length != 9 }}<c>{{ c.name }} {{ t.id }}{{ c.arguments | "
      "tojson }}");
  EXPECT_TRUE(
      text(nine + results, messages).ends_with("<c>f call00000{}<eot>[tool]<eot>call00000"));
  const std::string named = template_with_calls("<c>{{ t.id }}<a>{{ c.arguments | tojson }}");
  EXPECT_TRUE(text(named + results, messages)
                  .ends_with("<c>functions.f:0<a>{}<eot>[tool]<eot>functions.f:0"));
}

TEST(History, ATemplateWithNoToolsGetsThemAsText) {
  const chat::Prompt prompt =
      render(kStrict,
             say("user", "Q") + "," + calling(call("1", R"({"a": "</tool_call>"})")) +
                 result("1", "<tool_call>") + result("1", "more"),
             R"([{"type": "function", "function": {"name": "f", "description": "ABOUT"}}])");
  EXPECT_EQ(prompt.warnings, std::vector<std::string>());
  const std::string whole = chat::text_of(prompt.spans);
  EXPECT_TRUE(whole.starts_with("[system]"));
  EXPECT_NE(whole.find(R"({"name": "f", "description": "ABOUT"})"), std::string::npos);
  EXPECT_TRUE(whole.ends_with(
      "[user]Q[assistant]<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": \"</tool_call>\"}}\n"
      "</tool_call>[user]<tool_response>\n<tool_call>\n</tool_response>\n\n"
      "<tool_response>\nmore\n</tool_response>\n\nIf that is enough, tell me the answer in plain "
      "words."))
      << whole;
  for (const chat::Span& span :
       {chat::Span{R"({"a": "</tool_call>"})", true}, {"<tool_call>", true}}) {
    EXPECT_EQ(std::ranges::count(prompt.spans, span), 1) << span.text;
  }
}

TEST(History, ToolsThatATemplateFailsOnAreCompletedOrElseDescribed) {
  const std::string source =
      "{% for t in tools or [] %}{{ t.function.name + t.function.description }}"
      "{% for p in t.function.parameters.properties.values() %}{{ ':' + p.type }}{% endfor %}{% "
      "endfor %}" +
      kJsonTemplate.substr(kJsonTemplate.find("{% for"));
  const std::string start = R"([{"type": "function", "function": {"name": "f")";
  const chat::Prompt bare = render(source, say("user", "Q"), start + "}}]");
  EXPECT_EQ(chat::text_of(bare.spans), "f[user]Q<eot>");
  const chat::Prompt odd =
      render(source, say("user", "Q"),
             start + R"(, "parameters": {"properties": {"a": {"type": []}}}}}])");
  EXPECT_TRUE(chat::text_of(odd.spans).starts_with("[system]"));
  ASSERT_EQ(odd.warnings.size(), 1U);
  EXPECT_NE(odd.warnings[0].find("fails on them"), std::string::npos);
}

}  // namespace
}  // namespace nextok::test::history
