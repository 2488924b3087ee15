#include "chat/prompt/renderer.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "chat/prompt/chat_template.h"
#include "chat/toy_templates.h"
#include "nextok/error.h"
#include "nextok/json/text.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

const std::string kPlain =
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}";
const std::string kHi = R"("messages": [{"role": "user", "content": "Hi"}])";
const std::string kTools = R"("tools": [{"type": "function", "function": {"name": "f"}}])";

chat::Prompt render(const std::string& source, const std::string& fields) {
  return chat::PromptRenderer({.source = source}).render(json::parse_ordered("{" + fields + "}"));
}

std::string text(const std::string& source, const std::string& fields) {
  const chat::Prompt prompt = render(source, fields);
  EXPECT_EQ(prompt.warnings, std::vector<std::string>());
  return chat::text_of(prompt.spans);
}

std::string warning(const std::string& source, const std::string& fields) {
  const std::vector<std::string> warnings = render(source, fields).warnings;
  EXPECT_EQ(warnings.size(), 1U);
  return warnings.at(0);
}

TEST(PromptRenderer, HonoursNullContentPartsAndTheDeveloper) {
  const std::string messages = R"("messages": [{"role": "developer", "content": "Be"},
      {"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
      {"role": "assistant", "content": null, "refusal": null, "tool_calls": []}])";
  EXPECT_EQ(text(kPlain, messages), "[system]Be[user]ab[assistant][assistant]");
  EXPECT_TRUE(text("{% set r = 'developer' %}" + kPlain, messages).starts_with("[developer]Be"));
  EXPECT_EQ(text("{% for p in messages[0].content %}{{ p.text }}{% endfor %}", kHi), "Hi");
}

TEST(PromptRenderer, RefusesByTheFieldsName) {
  const std::string hi = kHi + ",";
  for (const auto& [fields, name] : std::vector<std::pair<std::string, std::string>>{
           {"", "messages must be"},
           {R"("messages": [1])", "messages[0] must be an object"},
           {R"("messages": [{"role": "<|x|>"}])", "messages[0].role"},
           {R"("messages": [{"role": "user", "content": 1}])", "messages[0].content"},
           {R"("messages": [{"role": "user", "content": [{"type": "image_url"}]}])", "image_url"},
           {R"("messages": [{"role": "assistant", "tool_calls": [{"function":
               {"name": 1}}]}])",
            "messages[0].tool_calls[0].function.name"},
           {hi + R"("tools": {})", "tools must be a list"},
           {hi + R"("tools": [{"type": "custom"}])", "tools[0].type"},
           {hi + R"("tools": [{"type": "function", "function": {"name": "a\"b"}}])", ".name"},
           {hi + R"("tool_choice": "required")", "there are no tools"},
           {hi + R"("tool_choice": "any")", "tool_choice must be"},
           {hi + kTools + R"(, "tool_choice": {"type": "function", "function": {"name": "g"}})",
            "tool_choice.function.name"},
           {hi + kTools + R"(, "tool_choice": {"type": "allowed_tools", "allowed_tools": {}})",
            "tool_choice.allowed_tools.mode"},
           {hi + kTools + R"(, "tool_choice": {"type": "allowed_tools", "allowed_tools":
               {"mode": "required", "tools": []}})",
            "allows no tool"},
           {hi + R"("parallel_tool_calls": 0)", "parallel_tool_calls"},
           {hi + R"("reasoning_budget": -2)", "reasoning_budget"},
           {hi + R"("reasoning_budget": 1.5)", "reasoning_budget"},
           {hi + R"("reasoning_effort": "some")", "reasoning_effort"},
           {hi + R"("chat_template_kwargs": [])", "chat_template_kwargs"},
           {hi + R"("chat_template_kwargs": {"messages": []})", "cannot set messages"},
           {hi + R"("continue_final_message": true)", "continue_final_message"}}) {
    EXPECT_TRUE(
        throws<InputError>([&, &given = fields] { return render(kJsonTemplate, given); }, {name}))
        << fields;
  }
}

TEST(PromptRenderer, ErrorsCarryTheirField) {
  const std::string hi = kHi + ",";
  for (const auto& [fields, field] : std::vector<std::pair<std::string, std::string>>{
           {"", "messages"},
           {R"("messages": [{"role": "user"}, {"role": "x"}])", "messages[1].role"},
           {R"("messages": [{"role": "assistant", "tool_calls": [{"function":
               {"name": 1}}]}])",
            "messages[0].tool_calls[0].function.name"},
           {hi + R"("tool_choice": "required")", "tool_choice"},
           {hi + R"("chat_template_kwargs": {"tools": []})", "chat_template_kwargs"},
           {hi + R"("continue_final_message": true)", "continue_final_message"},
           {hi + R"("reasoning_effort": "low", "chat_template_kwargs": {"reasoning_effort": 1})",
            "reasoning_effort"}}) {
    const auto call = [&given = fields] { return render("{{ reasoning_effort }}", given); };
    EXPECT_EQ(field_at_fault(call), field);
  }
  EXPECT_EQ(field_at_fault([] { return render("{{ raise_exception('No') }}", kHi); }), "messages");
  const chat::PromptRenderer renderer({.source = kPlain});
  EXPECT_EQ(field_at_fault([&] { return renderer.render(json::parse_ordered("[]")); }), "");
}

TEST(PromptRenderer, NamesWhatHasNoEffect) {
  EXPECT_EQ(warning(kPlain, R"("messages": [{"role": "user", "x": 1}, {"role": "user", "x": 1}])"),
            "messages[0] has the unknown key \"x\", which has no effect");
  EXPECT_EQ(warning(kPlain, R"("messages": [{"role": "user", "name": "Ann"}])"),
            "messages[0].name has no effect: the chat template shows no names");
  EXPECT_TRUE(warning(kPlain, kHi + R"(, "chat_template_kwargs": {"x": 1})").ends_with("\"x\""));
  EXPECT_TRUE(
      warning(kPlain, kHi + R"(, "reasoning_effort": "low")").starts_with("reasoning_effort"));
}

TEST(PromptRenderer, ARequestWithToolsGetsTheTemplateForThem) {
  const chat::PromptRenderer both({.source = kPlain, .tool_use_source = kJsonTemplate});
  const auto text_for = [&](const std::string& fields) {
    return chat::text_of(both.render(json::parse_ordered("{" + fields + "}")).spans);
  };
  EXPECT_EQ(text_for(kHi + R"(, "tools": [])"), "[user]Hi[assistant]");
  EXPECT_TRUE(text_for(kHi + "," + kTools).ends_with("}}][user]Hi<eot>[assistant]"));
  EXPECT_FALSE(both.found().is_built_in);
}

TEST(PromptRenderer, AnEffortReachesTheTemplate) {
  const std::string source = "{{ enable_thinking }}|{{ reasoning_effort }}";
  const std::string none = kHi + R"(, "reasoning_effort": "none")";
  EXPECT_EQ(text(source, none), "False|");
  EXPECT_EQ(text(source, kHi + R"(, "reasoning_effort": "low")"), "|low");
  EXPECT_EQ(render(kPlain, none).policy.reasoning_budget, 0U);
  EXPECT_TRUE(throws<InputError>(
      [&] {
        return render(source, none + R"(, "chat_template_kwargs": {"enable_thinking": true})");
      },
      {"contradicts", "enable_thinking"}));
}

TEST(PromptRenderer, AnEffortTurnsOnATemplateThatHasOnlyASwitch) {
  const std::string source = "{{ enable_thinking }}";
  EXPECT_EQ(text(source, kHi + R"(, "reasoning_effort": "auto")"), "True");
  const std::string high = kHi + R"(, "reasoning_effort": "high")";
  EXPECT_EQ(chat::text_of(render(source, high).spans), "True");
  EXPECT_TRUE(warning(source, high).starts_with("reasoning_effort turns thinking on, but"));
  const std::string off = high + R"(, "chat_template_kwargs": {"enable_thinking": false})";
  EXPECT_EQ(chat::text_of(render(source, off).spans), "False");
  EXPECT_TRUE(warning(kPlain, kHi + R"(, "reasoning_effort": "auto")").ends_with("for reasoning"));
}

TEST(PromptRenderer, RepeatedRolesAreJoinedOnlyForATemplateThatRefusesThem) {
  const std::string strict =
      "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
      "{{ raise_exception('Roles must alternate') }}{% endif %}{% endfor %}" +
      kPlain;
  const std::string messages = R"("messages": [{"role": "user", "content": "a"},
      {"role": "user", "content": "b"}, {"role": "assistant", "content": "c"},
      {"role": "assistant", "content": "d"}, {"role": "user", "content": "e"}])";
  EXPECT_EQ(text(strict, messages), "[user]a\n\nb[assistant]c\n\nd[user]e[assistant]");
  EXPECT_EQ(text(kPlain, messages), "[user]a[user]b[assistant]c[assistant]d[user]e[assistant]");
}

TEST(PromptRenderer, ARequestsKwargsReplaceTheDefaults) {
  const chat::PromptRenderer renderer({.source = "{{ a }}{{ b }}"});
  auto body = json::parse_ordered("{" + kHi + R"(, "chat_template_kwargs": {"b": 3}})");
  chat::add_defaults(json::parse_ordered(R"({"chat_template_kwargs": {"a": 1, "b": 2}})"), body);
  EXPECT_EQ(chat::text_of(renderer.render(body).spans), "13");
}

TEST(PromptRenderer, ContinuesTheFinalMessage) {
  const std::string fields =
      R"("messages": [{"role": "assistant", "content": "So "}], "continue_final_message": true)";
  EXPECT_EQ(text("[{{ messages[0].content }}]", fields), "[So ");
  EXPECT_EQ(text("[{{ messages[0].content | trim }}]", fields), "[So");
}

}  // namespace
}  // namespace nextok::test
