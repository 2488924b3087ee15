#include "engine/chat/turn.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/hash.h"
#include "base/utf8.h"
#include "chat/prompt/chat_template.h"
#include "engine/prompt/prompt.h"

namespace nextok::engine {
namespace {

using json::OrderedJson;

// Only the template can open the reasoning, with the last text that it writes.
bool opens_reasoning(const ModelData& model, std::span<const chat::Span> spans) {
  const auto own = std::find_if(spans.rbegin(), spans.rend(),
                                [](const chat::Span& span) { return !span.is_data; });
  return own != spans.rend() && model.vocabulary().region_after(model.tokenizer().encode(
                                    own->text, {.parse_special = true})) == Region::reasoning;
}

OrderedJson message_json(const ChatMessage& message, std::size_t index) {
  const auto text = [index](const std::string& value) {
    if (!base::is_utf8(value)) {
      throw InputError("messages", fmt::format("messages[{}] holds text that is not UTF-8", index));
    }
    return value.empty() ? OrderedJson() : OrderedJson(value);
  };
  OrderedJson out = {{"role", text(message.role)},
                     {"content", text(message.content)},
                     {"reasoning_content", text(message.reasoning_content)},
                     {"tool_call_id", text(message.tool_call_id)}};
  for (const ToolCall& call : message.tool_calls) {
    out["tool_calls"].push_back(
        {{"id", text(call.id)},
         {"function", {{"name", text(call.name)}, {"arguments", text(call.arguments)}}}});
  }
  return out;
}

}  // namespace

OrderedJson messages_json(std::span<const ChatMessage> messages) {
  OrderedJson list = OrderedJson::array();
  for (const ChatMessage& message : messages) {
    list.push_back(message_json(message, list.size()));
  }
  return list;
}

void start_once(const tokenizer::Pipeline& tokenizer, std::vector<Token>& prompt) {
  const std::optional<Token> bos = tokenizer.bos();
  if (!bos) {
    return;
  }
  const auto text = std::ranges::find_if(prompt, [&](Token token) { return token != bos; });
  if (text != prompt.begin()) {
    prompt.erase(prompt.begin() + 1, text);
  } else if (tokenizer.ends_generation(*bos) || std::ranges::count(prompt, *bos) == 0) {
    // Further on, a start token that is also the end token only ends a turn.
    prompt.insert(prompt.begin(), *bos);
  }
}

ChatTurn render_turn(const ModelData& model, const OrderedJson& fields,
                     const std::function<PromptLimits(std::size_t bytes)>& limits_for) {
  chat::Prompt rendered = model.renderer().render(fields, limits_for(0).cancel);
  std::size_t bytes = 0;
  for (const chat::Span& span : rendered.spans) {
    bytes += span.text.size();
  }
  Tokenized prompt = {.tokens = encode_spans(model.tokenizer(), rendered.spans, limits_for(bytes)),
                      .warnings = std::move(rendered.warnings)};
  if (prompt.tokens.empty()) {
    throw InputError("messages", "messages make an empty prompt under the chat template");
  }
  start_once(model.tokenizer(), prompt.tokens);
  warn_of_lost_bytes(model.tokenizer(), chat::text_of(rendered.spans), prompt);
  const bool reasons = rendered.policy.starts_in_reasoning = opens_reasoning(model, rendered.spans);
  auto [constraints, automaton] =
      model.constraints().for_turn(fields, std::move(rendered.policy), prompt.warnings);
  Request request = {.prompt = std::move(prompt.tokens),
                     .constraints = std::move(constraints),
                     .region = reasons ? Region::reasoning : Region::visible,
                     .starts_text = !rendered.continues};
  return {std::move(request), std::move(prompt.warnings), std::move(automaton)};
}

bool has_stopped(std::optional<FinishReason> reason) {
  return reason == FinishReason::end_token || reason == FinishReason::stop_string;
}

std::unique_ptr<chat::ReplyParser> make_parser(std::shared_ptr<const chat::ReplyAutomaton> format,
                                               std::span<const Token> prompt, std::uint64_t seed,
                                               std::uint32_t choice) {
  // The prompt keeps the ids of a seeded conversation apart from one turn to the next.
  const std::array<std::uint64_t, 2> parts = {seed, choice};
  const std::uint64_t key =
      base::hash(std::as_bytes(prompt), base::hash(std::as_bytes(std::span(parts))));
  return std::make_unique<chat::ReplyParser>(std::move(format), key);
}

}  // namespace nextok::engine
