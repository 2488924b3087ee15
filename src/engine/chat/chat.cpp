// Chat, ChatReader and constrain(), for a program that fills in its own Request.

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/chat/turn.h"
#include "engine/reply/layout.h"
#include "nextok/engine/constrain.h"
#include "nextok/json/options.h"

namespace nextok {
namespace {

// With no `messages`, they are among the fields.
ChatTurn make_turn(const Model& model, std::string_view text, std::optional<Prompt> messages,
                   const std::atomic<bool>* cancel) {
  json::OrderedJson fields = json::parse_ordered(text);
  if (!fields.is_object()) {
    json::refuse({"a chat's options", "an object"}, fields);
  }
  json::check_keys<OptionSet<RequestOptions, ChatOptions>>(fields, "a chat's options",
                                                           {"messages"});
  if (messages && fields.contains("messages")) {
    throw InputError("messages", "messages are given twice: as a list, and among the options");
  }
  GenerateRequest request = {.cancel = cancel};
  json::read_options(fields, request.options);
  request.prompts.push_back(messages ? std::move(*messages)
                                     : json::to_value(std::move(fields["messages"])));
  // The caller may yet set keep_end, so the engine is left to refuse a long prompt.
  PreparedRequest prepared = prepare(model, std::move(request), {.context = SIZE_MAX});
  prepared.request.sampling = engine::ModelData::of(model).settings().part<SamplingSettings>();
  prepared.request.cancel = nullptr;  // That flag need only last for this call.
  return {std::move(prepared.request), std::move(prepared.warnings), prepared.layout->format};
}

}  // namespace

Chat::Chat(const Engine& engine) : model_(engine.model()) {
  engine::ModelData::of(model_).renderer().check();
}

ChatTurn Chat::turn(std::span<const ChatMessage> messages, std::string_view options,
                    const std::atomic<bool>* cancel) const {
  return make_turn(model_, options, std::vector(messages.begin(), messages.end()), cancel);
}

ChatTurn Chat::turn_from_json(std::string_view request, const std::atomic<bool>* cancel) const {
  return make_turn(model_, request, std::nullopt, cancel);
}

ChatReader ChatTurn::reader(std::uint64_t seed, std::uint32_t choice) const {
  if (!format) {
    throw InputError("a reader needs a turn that a Chat has made");
  }
  return ChatReader(engine::make_parser(format, request.prompt, seed, choice));
}

ChatReader::ChatReader(std::unique_ptr<chat::ReplyParser> parser) : parser_(std::move(parser)) {}
ChatReader::ChatReader(ChatReader&& other) noexcept = default;
ChatReader& ChatReader::operator=(ChatReader&& other) noexcept = default;
ChatReader::~ChatReader() = default;

ChatDelta ChatReader::read(const Step& step) {
  for (const StepText& piece : step.pieces) {
    parser_->push({.text = piece.text, .region = piece.region, .is_marker = piece.is_marker});
  }
  has_stopped_ = engine::has_stopped(step.finish_reason);
  return parser_->take_delta();
}

ChatDelta ChatReader::finish() {
  parser_->finish(has_stopped_);
  return parser_->take_delta();
}

const ChatMessage& ChatReader::message() const { return parser_->message(); }

bool ChatReader::called_tools() const { return parser_->called_tools(); }

const std::vector<std::string>& ChatReader::warnings() const { return parser_->warnings(); }

void constrain(const Engine& engine, Request& request, const Grammar& grammar) {
  request.constraints =
      [earlier = std::move(request.constraints),
       added = engine::ModelData::of(engine.model()).constraints().for_grammar(grammar)] {
        auto constraints = earlier ? earlier() : std::vector<std::shared_ptr<Constraint>>();
        std::ranges::move(added(), std::back_inserter(constraints));
        return constraints;
      };
}

}  // namespace nextok
