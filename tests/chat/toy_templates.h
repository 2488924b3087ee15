#pragma once

// Short templates, one for each way to write arguments, and requests for them.

#include <fmt/format.h>

#include <map>
#include <string>
#include <utility>

#include "chat/replies.h"

namespace nextok::test {

// `call` writes each call, where c is its function. `open` and `close` go around them all.
inline std::string template_with_calls(const std::string& call, const std::string& open = "",
                                       const std::string& close = "") {
  return "{{ tools | tojson }}{% for m in messages %}[{{ m.role }}]"
         "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}"
         "{{ m.content or '' }}{% if m.tool_calls %}" +
         open + "{% for t in m.tool_calls %}{% set c = t.function %}" + call + "{% endfor %}" +
         close + "{% endif %}<eot>{% endfor %}" +
         "{% if add_generation_prompt %}[assistant]{{ '<think>' if think }}{% endif %}";
}

inline const std::string kJsonTemplate =
    template_with_calls("<tool_call>\n{{ c | tojson }}\n</tool_call>");
inline const std::string kTaggedTemplate = template_with_calls(
    "<tool_call>\n<function={{ c.name }}>\n{% for k, v in c.arguments.items() %}"
    "<parameter={{ k }}>\n{{ v if v is string else v | tojson }}\n</parameter>\n{% endfor %}"
    "</function>\n</tool_call>");
inline const std::string kBareTemplate = template_with_calls(
    R"({% if loop.first %}{"name": "{{ c.name }}", "parameters": {{ c.arguments | tojson }}}{% endif %})");
inline const std::string kPythonTemplate = template_with_calls(
    "{{ c.name }}({% for k, v in c.arguments.items() %}{{ k }}={{ ([v] | string)[1:-1] }}"
    "{{ ', ' if not loop.last }}{% endfor %}){{ ', ' if not loop.last }}",
    "<tool_call>[", "]</tool_call>");
inline const std::string kBareKeysTemplate =
    "{% macro value(v) %}{% if v is string %}<q>{{ v }}<q>{% elif v is mapping %}{{ '{' }}"
    "{% for k, x in v.items() %}{{ k }}:{{ value(x) }}{{ ',' if not loop.last }}{% endfor %}}"
    "{% elif v is sequence %}[{% for x in v %}{{ value(x) }}{{ ',' if not loop.last }}{% endfor %}]"
    "{% else %}{{ v | tojson }}{% endif %}{% endmacro %}" +
    template_with_calls("<tool_call>call:{{ c.name }}{{ value(c.arguments) }}</tool_call>");
inline const std::string kChannelTemplate =
    "{{ tools | tojson }}{% for m in messages %}<s>{{ m.role }}"
    "{% if m.reasoning_content %}<ch>think<m>{{ m.reasoning_content }}<e><s>assistant{% endif %}"
    "{% for t in m.tool_calls or [] %}{{ '<e><s>assistant' if not loop.first }}"
    "<ch>to {{ t.function.name }}<m>{{ t.function.arguments | tojson }}"
    "{% else %}<ch>final<m>{{ m.content }}{% endfor %}<eot>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant{% endif %}";

// With `has_tokens`, the markers of these templates are control tokens.
inline chat::RendererOptions toy_options(const std::string& source, bool has_tokens) {
  chat::SpecialTokens tokens = {.all = {"<eot>"}, .ends = {"<eot>"}};
  if (has_tokens) {
    tokens.all.insert({"<think>", "</think>", "<tool_call>", "</tool_call>", "<q>", "<s>", "<ch>",
                       "<m>", "<e>", "<|other|>"});
  }
  return {.source = source, .special_tokens = tokens};
}

// Finding a format takes a few milliseconds, so each model is made once.
inline const ChatModel& toy_model(const std::string& source, bool has_tokens = false) {
  static std::map<std::pair<std::string, bool>, ChatModel> models;
  return models.try_emplace({source, has_tokens}, toy_options(source, has_tokens)).first->second;
}

inline constexpr std::string_view kWeatherTools = R"([
    {"type": "function", "function": {"name": "weather", "parameters": {"properties": {
      "city": {"type": "string"}, "days": {"type": "number"}, "hourly": {"type": "boolean"},
      "at": {"type": "array"}, "zip": {"type": ["string", "null"]}, "any": {}}}}},
    {"type": "function", "function": {"name": "weather_map"}},
    {"type": "function", "function": {"name": "now", "parameters": {"type": "object"}}}])";

// `more` is members of a JSON object, which replace those of the same name.
inline json::OrderedJson weather_request(std::string_view more = "") {
  json::OrderedJson request = json::parse_ordered(fmt::format(
      R"({{"messages": [{{"role": "user", "content": "Hi"}}], "tools": {}}})", kWeatherTools));
  request.update(json::parse_ordered(fmt::format("{{{}}}", more)));
  return request;
}

inline constexpr std::string_view kThinks = R"("chat_template_kwargs": {"think": true})";

}  // namespace nextok::test
