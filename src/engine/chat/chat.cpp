#include "engine/chat/chat.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/hash.h"
#include "base/utf8.h"
#include "chat/prompt/chat_template.h"
#include "chat/prompt/renderer.h"
#include "chat/reply/parser.h"
#include "engine/open.h"
#include "engine/prompt/prompt.h"
#include "engine/prompt/spelling.h"
#include "engine/reply/structured.h"
#include "nextok/error.h"

namespace nextok {
namespace engine {
namespace {

using json::OrderedJson;

chat::PromptRenderer renderer_of(const Model& model, const ChatOptions& options) {
  if (!model.chat_template()) {
    throw InputError("the model has no chat template; give it one, or use a raw prompt");
  }
  return chat::PromptRenderer({.source = *model.chat_template(),
                               .tool_use_source = model.tool_template(),
                               .tokens = model.template_tokens(),
                               .markers = model.markers(),
                               .default_kwargs = options.template_kwargs});
}

// A model that wants a start token gets one, whether its template writes none, one or two.
void start_once(const model::Tokenizer& tokenizer, std::vector<Token>& prompt) {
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

// Only the template can open the reasoning, with the last text that it writes.
bool opens_reasoning(const Model& model, std::span<const chat::Span> spans) {
  const auto own = std::find_if(spans.rbegin(), spans.rend(),
                                [](const chat::Span& span) { return !span.is_data; });
  return own != spans.rend() && model.vocabulary().region_after(model.tokenizer().encode(
                                    own->text, {.parse_special = true})) == Region::reasoning;
}

OrderedJson message_json(const ChatMessage& message, std::size_t index) {
  const auto text = [index](const std::string& value) {
    if (!base::is_utf8(value)) {
      throw InputError(fmt::format("messages[{}] holds text that is not UTF-8", index));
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

// With no caller to read other keys, they would be ignored.
OrderedJson parse_request(std::string_view text) {
  OrderedJson request = json::parse_ordered(text);
  if (!request.is_object()) {
    throw InputError(
        fmt::format("a chat's options must be an object, not {}", json::excerpt(request)));
  }
  for (const auto& entry : request.items()) {
    if (std::ranges::count(Chat::kKeys, entry.key()) == 0) {
      throw InputError(fmt::format("{} is no option of a chat; those are {}",
                                   json::excerpt(entry.key()), fmt::join(Chat::kKeys, ", ")));
    }
  }
  return request;
}

}  // namespace

struct Chat::State {
  State(std::shared_ptr<const Model> given, const ChatOptions& options)
      : model(std::move(given)), renderer(renderer_of(*model, options)) {}

  std::shared_ptr<const Model> model;
  chat::PromptRenderer renderer;
};

Chat::Chat(std::shared_ptr<const Model> model, const ChatOptions& options)
    : state_(std::make_shared<State>(std::move(model), options)) {}

ChatTurn Chat::prepare(const OrderedJson& request, const PromptLimits& limits) const {
  const Model& model = *state_->model;
  chat::Prompt rendered = state_->renderer.render(request, limits.cancel);
  Prompt prompt = {.tokens = encode_spans(model.tokenizer(), rendered.spans, limits),
                   .warnings = std::move(rendered.warnings)};
  if (prompt.tokens.empty()) {
    throw InputError("messages make an empty prompt under the chat template");
  }
  start_once(model.tokenizer(), prompt.tokens);
  warn_of_lost_bytes(model.tokenizer(), chat::text_of(rendered.spans), prompt);
  rendered.format.starts_in_reasoning = opens_reasoning(model, rendered.spans);
  const ConstraintMaker structure =
      read_structure(model, request, rendered.format, prompt.warnings);
  const auto format = std::make_shared<const chat::ReplyFormat>(std::move(rendered.format));
  ChatTurn turn = {
      .request = {.prompt = std::move(prompt.tokens),
                  .region = format->starts_in_reasoning ? Region::reasoning : Region::visible,
                  .starts_text = !rendered.continues},
      .warnings = std::move(prompt.warnings),
      .format = format};
  turn.request.constraints = structure;
  return turn;
}

ChatTurn Chat::prepare(std::span<const ChatMessage> messages, std::string_view options,
                       const PromptLimits& limits) const {
  OrderedJson request = parse_request(options);
  if (!request.emplace("messages", OrderedJson::array()).second) {
    throw InputError("messages are given twice: as a list, and among the options");
  }
  for (std::size_t index = 0; index < messages.size(); ++index) {
    request["messages"].push_back(message_json(messages[index], index));
  }
  return prepare(request, limits);
}

}  // namespace engine

Chat::Chat(const Engine& engine)
    : chat_(std::make_shared<engine::Chat>(engine::share_model(engine))),
      defaults_(engine.defaults()) {}

ChatTurn Chat::turn(std::span<const ChatMessage> messages, std::string_view options,
                    const std::atomic<bool>* cancel) const {
  ChatTurn made = chat_->prepare(messages, options, {.cancel = cancel});
  made.request.sampling = defaults_;
  return made;
}

ChatTurn Chat::turn_from_json(std::string_view request, const std::atomic<bool>* cancel) const {
  ChatTurn made = chat_->prepare(engine::parse_request(request), {.cancel = cancel});
  made.request.sampling = defaults_;
  return made;
}

ChatReader ChatTurn::reader(std::uint64_t seed, std::uint32_t choice) const {
  if (!format) {
    throw InputError("a reader needs a turn that a Chat has made");
  }
  // The prompt keeps the ids of a seeded conversation apart from one turn to the next.
  const std::array<std::uint64_t, 2> parts = {seed, choice};
  const std::uint64_t key = base::hash(std::as_bytes(std::span(request.prompt)),
                                       base::hash(std::as_bytes(std::span(parts))));
  return ChatReader(std::make_unique<chat::ReplyParser>(format, key));
}

ChatReader::ChatReader(std::unique_ptr<chat::ReplyParser> parser) : parser_(std::move(parser)) {}
ChatReader::ChatReader(ChatReader&& other) noexcept = default;
ChatReader& ChatReader::operator=(ChatReader&& other) noexcept = default;
ChatReader::~ChatReader() = default;

ChatDelta ChatReader::read(const Step& step) {
  for (const StepText& piece : step.pieces) {
    parser_->push({.text = piece.text, .region = piece.region, .is_marker = piece.is_marker});
  }
  return parser_->take_delta();
}

ChatDelta ChatReader::finish() {
  parser_->finish();
  return parser_->take_delta();
}

const ChatMessage& ChatReader::message() const { return parser_->message(); }

bool ChatReader::called_tools() const { return parser_->called_tools(); }

const std::vector<std::string>& ChatReader::warnings() const { return parser_->warnings(); }

}  // namespace nextok
