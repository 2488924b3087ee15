#include "chat/prompt/chat_template.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "chat/formats/call_format.h"
#include "nextok/error.h"
#include "nextok/json/text.h"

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

using Text = std::optional<std::string>;  // Nothing where the template raises an error.

bool shows(const Text& text, std::string_view part) {
  return text && text->find(part) != std::string::npos;
}

bool drops(const Text& text, std::string_view part = kMark) { return text && !shows(text, part); }

// Renders a probe conversation, whose messages and tools are given as JSON.
class Prober {
 public:
  Prober(const ChatTemplate& chat_template, OrderedJson tokens)
      : template_(&chat_template), trusted_(std::move(tokens)) {
    trusted_["add_generation_prompt"] = false;
  }

  Text operator()(std::initializer_list<std::string_view> messages,
                  std::string_view tools = "null") const {
    OrderedJson data = {{"tools", json::parse_ordered(tools)}};
    for (const std::string_view text : messages) {
      OrderedJson& message = data["messages"].emplace_back(json::parse_ordered(text));
      if (template_->needs_parts) {
        message["content"] = OrderedJson::array({{{"type", "text"}, {"text", message["content"]}}});
      }
    }
    try {
      return text_of(template_->jinja.render(trusted_, data));
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

 private:
  const ChatTemplate* template_;
  OrderedJson trusted_;
};

const CallFormat* format_of(std::string call) {
  std::erase_if(call, is_space);
  for (const CallFormat& format : call_formats()) {
    for (const std::string_view signature : format.signatures) {
      if (!signature.empty() && call.find(signature) != std::string::npos) {
        return &format;
      }
    }
  }
  return nullptr;
}

// The text of a call, for messages: what it adds to a conversation with an empty assistant turn.
std::string sample_of(const std::string& call, const std::string& no_call) {
  const auto start = std::ranges::mismatch(call, no_call).in1 - call.begin();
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

ChatTemplate::ChatTemplate(std::string_view source, const OrderedJson& tokens)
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
  shows_tools = true;
  call_format = format_of(call.value_or(offer.value_or("")));
  if (call_format == nullptr && shows(call, kMark)) {
    const Text no_call = render({kUser, R"({"role": "assistant", "content": ""})"}, kTools);
    sample_call = sample_of(*call, no_call.value_or(offer.value_or("")));
  }
}

}  // namespace nextok::chat
