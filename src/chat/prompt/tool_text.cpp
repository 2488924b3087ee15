#include "chat/prompt/tool_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <random>
#include <utility>

#include "chat/formats/writer.h"
#include "chat/jinja/budget.h"
#include "chat/prompt/history.h"
#include "nextok/error.h"

namespace nextok::chat {
namespace {

constexpr std::size_t kDigits = 6;

}  // namespace

std::string ToolText::stand_in(std::vector<Span> spans) {
  if (secret_.empty()) {
    std::random_device random;
    secret_ = fmt::format("NEXTOK{:08x}{:08x}{:08x}", random(), random(), random());
  }
  texts_.push_back(std::move(spans));
  return fmt::format("{}{:0{}}", secret_, texts_.size() - 1, kDigits);
}

// The wording is tuned on SmolLM2-360M. With several near it, that model seldom calls a tool.
void ToolText::describe(const OrderedJson& tools, OrderedJson& messages) {
  std::string text = "You have these tools:\n";
  for (const OrderedJson& tool : tools) {
    OrderedJson function = tool["function"];
    function.erase("strict");
    text += json_text(function) + "\n";
  }
  const OrderedJson example = {
      {"function", {{"name", "tool_name"}, {"arguments", {{"parameter", "value"}}}}}};
  text +=
      "\nUse a tool whenever one fits the request. To do so, reply with only a call, starting like "
      "this:\n";
  text += stand_in(chat::write_calls(*format_, OrderedJson::array({example})));
  if (!is_system(messages[0]["role"].get_ref<const std::string&>())) {
    auto& list = messages.get_ref<OrderedJson::array_t&>();
    list.insert(list.begin(), OrderedJson{{"role", "system"}, {"content", ""}});
  }
  add_paragraph(messages[0], text);
}

// Calls join an assistant's message just before them, since many templates need the roles to
// alternate.
void ToolText::write_calls(OrderedJson& messages) {
  OrderedJson out = OrderedJson::array();
  for (OrderedJson& message : messages) {
    const bool has_calls = message.contains("tool_calls");
    if (has_calls) {
      add_paragraph(message, stand_in(chat::write_calls(*format_, message["tool_calls"])));
      message.erase("tool_calls");
    }
    if (has_calls && !out.empty() && out.back()["role"] == "assistant" &&
        !message.contains("reasoning_content")) {
      add_paragraph(out.back(), message["content"].get_ref<const std::string&>());
    } else {
      out.push_back(std::move(message));
    }
  }
  messages = std::move(out);
}

// Likewise, results join the user's message after them.
void ToolText::write_results(OrderedJson& messages, bool only_lone) {
  // Without it, a small model makes the same call again and again.
  constexpr std::string_view kRequest = "If that is enough, tell me the answer in plain words.";
  OrderedJson out = OrderedJson::array();
  bool follows_result = false;
  bool follows_calls = false;
  for (OrderedJson& message : messages) {
    follows_calls = message["role"] == "tool" ? follows_calls : message.contains("tool_calls");
    const bool is_result = message["role"] == "tool" && (!only_lone || !follows_calls);
    if (is_result) {
      message = {{"role", "user"},
                 {"content", stand_in({{"<tool_response>\n", false},
                                       {message["content"].get<std::string>(), true},
                                       {"\n</tool_response>", false}})}};
    }
    if (follows_result && message["role"] == "user") {
      add_paragraph(out.back(), message["content"].get_ref<const std::string&>());
    } else {
      if (follows_result) {
        add_paragraph(out.back(), kRequest);
      }
      out.push_back(std::move(message));
    }
    follows_result = is_result;
  }
  if (follows_result) {
    add_paragraph(out.back(), kRequest);
  }
  messages = std::move(out);
}

void ToolText::restore(std::vector<Span>& spans) const {
  if (texts_.empty()) {
    return;
  }
  std::vector<Span> restored;
  std::size_t bytes = 0;
  for (const Span& span : spans) {
    std::string_view rest = span.text;
    for (std::size_t at = rest.find(secret_); at != std::string_view::npos;
         at = rest.find(secret_)) {
      add_span(restored, rest.substr(0, at), span.is_data);
      const std::string_view digits = rest.substr(at + secret_.size(), kDigits);
      rest.remove_prefix(at + secret_.size() + digits.size());
      std::size_t index = 0;
      std::from_chars(digits.begin(), digits.end(), index);
      for (const Span& part : texts_[std::min(index, texts_.size() - 1)]) {
        add_span(restored, part.text, part.is_data);
        bytes += part.text.size();
      }
      if (bytes > jinja::kMaxTextBytes) {
        throw InputError("messages", "messages make too long a prompt under the chat template");
      }
    }
    add_span(restored, rest, span.is_data);
  }
  spans = std::move(restored);
}

}  // namespace nextok::chat
