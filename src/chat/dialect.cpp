#include "chat/dialect.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "json/text.h"
#include "nextok/error.h"

namespace nextok::chat {
namespace {

constexpr std::string_view kMark = "PROBE_MARK";

constexpr std::string_view kUser = R"({"role": "user", "content": "Hi"})";
constexpr std::string_view kAnswer = R"({"role": "assistant", "content": "Yes"})";
constexpr std::string_view kSystem = R"({"role": "system", "content": "PROBE_MARK"})";
constexpr std::string_view kCall =
    R"({"role": "assistant", "content": "", "tool_calls": [{"id": "call12345", "type": "function",
        "function": {"name": "probe_f", "arguments": {"k": "PROBE_MARK"}}}]})";
constexpr std::string_view kResult =
    R"({"role": "tool", "tool_call_id": "call12345", "content": "PROBE_RESULT"})";
constexpr std::string_view kTools =
    R"([{"type": "function", "function": {"name": "probe_f", "description": "A tool", "parameters":
        {"type": "object", "properties": {"k": {"type": "string", "description": "A key"}},
         "required": ["k"]}}}])";

// kCall in each format, with no white space. Some templates only describe the format to the model.
constexpr auto kKnownCalls = std::to_array<std::pair<std::string_view, ToolFormat>>({
    {R"(<tool_call>{"name":"probe_f","arguments":{"k":"PROBE_MARK"}}</tool_call>)",
     ToolFormat::hermes},
    {R"(<tool_call>{"name":<function-name>,"arguments":<args-json-object>}</tool_call>)",
     ToolFormat::hermes},
    {"<tool_call><function=probe_f><parameter=k>PROBE_MARK</parameter></function></tool_call>",
     ToolFormat::qwen_xml},
    {R"(<|end_header_id|>{"name":"probe_f","parameters":{"k":"PROBE_MARK"}})", ToolFormat::llama3},
    {R"(<|python_tag|>{"name":"probe_f","parameters":{"k":"PROBE_MARK"}})", ToolFormat::llama3},
});

using Text = std::optional<std::string>;  // Nothing where the template raises an error.

bool shows(const Text& text, std::string_view part) {
  return text && text->find(part) != std::string::npos;
}

bool drops(const Text& text, std::string_view part = kMark) { return text && !shows(text, part); }

class Prober {
 public:
  Prober(const Dialect& dialect, OrderedJson tokens)
      : dialect_(&dialect), trusted_(std::move(tokens)) {
    trusted_["add_generation_prompt"] = false;
  }

  Text operator()(std::initializer_list<std::string_view> messages,
                  std::string_view tools = "null") const {
    OrderedJson data = {{"tools", json::parse_ordered(tools)}};
    for (const std::string_view text : messages) {
      OrderedJson& message = data["messages"].emplace_back(json::parse_ordered(text));
      if (dialect_->needs_parts) {
        message["content"] = OrderedJson::array({{{"type", "text"}, {"text", message["content"]}}});
      }
    }
    try {
      return text_of(dialect_->jinja.render(trusted_, data));
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

 private:
  const Dialect* dialect_;
  OrderedJson trusted_;
};

ToolFormat format_of(std::string call) {
  std::erase_if(call, is_space);
  const auto* known =
      std::ranges::find_if(kKnownCalls, [&](const auto& each) { return shows(call, each.first); });
  return known == kKnownCalls.end() ? ToolFormat::unknown : known->second;
}

// What the call adds to a conversation in which the assistant says nothing.
std::string sample_of(const std::string& call, const std::string& silence) {
  const auto start = std::ranges::mismatch(call, silence).in1 - call.begin();
  const std::size_t tag = call.rfind('<', start);
  const bool inside_tag =
      tag != std::string::npos && std::cmp_less_equal(start, call.find('>', tag));
  std::string sample = call.substr(inside_tag ? tag : start);
  for (const auto& [probe, shorter] :
       {std::pair(std::string_view("probe_f"), "f"), std::pair(kMark, "v")}) {
    if (const std::size_t at = sample.find(probe); at != std::string::npos) {
      sample.replace(at, probe.size(), shorter);
    }
  }
  return sample;
}

}  // namespace

std::string text_of(std::span<const Span> spans) {
  std::string text;
  for (const Span& span : spans) {
    text += span.text;
  }
  return text;
}

Dialect::Dialect(std::string_view source, const OrderedJson& tokens)
    : jinja(source),
      knows_developer(source.find("'developer'") != std::string_view::npos ||
                      source.find("\"developer\"") != std::string_view::npos) {
  const Prober render(*this, tokens);
  const auto shows_content = [&] {
    return shows(render({R"({"role": "user", "content": "PROBE_MARK"})"}), kMark);
  };
  if (!shows_content()) {
    needs_parts = true;
    needs_parts = shows_content();
  }
  drops_first_system = drops(render({kSystem, kUser}));
  drops_later_system = drops(render({kUser, kAnswer, kSystem, kUser}));
  drops_names = drops(render({R"({"role": "user", "content": "Hi", "name": "PROBE_MARK"})"}));
  drops_reasoning = drops(render(
      {kUser, R"({"role": "assistant", "content": "Yes", "reasoning_content": "PROBE_MARK"})"}));
  const Text call = render({kUser, kCall}, kTools);
  drops_tool_calls = drops(call);
  drops_tool_results = drops(render({kUser, kCall, kResult}, kTools), "PROBE_RESULT");

  const Text offer = render({kUser}, kTools);
  if (!jinja.reads("tools") || drops(offer, "probe_f")) {
    return;
  }
  tool_format = format_of(call.value_or(offer.value_or("")));
  if (tool_format == ToolFormat::unknown && shows(call, kMark)) {
    const Text silence = render({kUser, R"({"role": "assistant", "content": ""})"}, kTools);
    sample_call = sample_of(*call, silence.value_or(offer.value_or("")));
  }
}

}  // namespace nextok::chat
