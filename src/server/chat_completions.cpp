#include <utility>

#include "chat/prompt/renderer.h"
#include "chat/reply_format.h"
#include "server/reply.h"

namespace nextok::server {
namespace {

constexpr Dialect kChatDialect = {"chatcmpl", "chat.completion", "chat.completion.chunk"};

Json token_json(std::string_view bytes, double logprob) {
  return {{"token", token_name(bytes)},
          {"logprob", finite(logprob)},
          {"bytes", std::vector<std::uint8_t>(bytes.begin(), bytes.end())}};
}

const char* key_of(Region region) {
  if (region == Region::visible) {
    return "content";
  }
  return region == Region::reasoning ? "reasoning_content" : "tool_calls";
}

Json call_json(const ToolCallDelta& call) {
  Json entry = {{"index", call.index}, {"function", {{"arguments", call.arguments}}}};
  if (!call.id.empty()) {
    entry["id"] = call.id;
    entry["type"] = "function";
    entry["function"]["name"] = call.name;
  }
  return entry;
}

class MessageWriter final : public ChoiceWriter {
 public:
  MessageWriter(ChatReader reader, std::shared_ptr<const Plan> plan, Fields& fields)
      : reader_(std::move(reader)), plan_(std::move(plan)), fields_(&fields) {}

  // It has no token, since OpenAI's client counts the logprobs of a choice's first chunk twice.
  Json open(const decoding::TextStart& /*start*/) override {
    Json entry = {{"delta", {{"role", "assistant"}, {"content", ""}}}};
    if (plan_->has_logprobs()) {
      entry["logprobs"] = {{"content", Json::array()}, {"refusal", nullptr}};
    }
    return entry;
  }

  Json write(const Step& step) override {
    Json entry = entry_of(reader_.read(step));
    if (step.record && !step.ends && !step.record->redacted()) {
      const TokenScores& scores = plan_->scores_of(*step.record);
      Json token = token_json(step.record->bytes, scores.logprob);
      Json& top = token["top_logprobs"] = Json::array();
      for (const Alternative& alternative : scores.alternatives) {
        top.push_back(token_json(alternative.bytes, alternative.logprob));
      }
      entry["logprobs"][key_of(step.record->region)].push_back(std::move(token));
    }
    return entry.size() == 1 && entry["delta"].empty() ? Json() : entry;
  }

  Json finish(const Reply& reply) override {
    Json entry = entry_of(reader_.finish());
    fields_->warn(reader_.warnings());
    if (reader_.called_tools() && reply.finish_reason != FinishReason::length) {
      entry["finish_reason"] = "tool_calls";
    }
    return entry;
  }

  void reshape(Json& choice) override {
    Json& message = choice["message"] = std::move(choice["delta"]);
    choice.erase("delta");
    message["refusal"] = nullptr;
    if (message.contains("tool_calls")) {
      for (Json& call : message["tool_calls"]) {
        call.erase("index");
      }
      if (reader_.message().content.empty()) {
        message["content"] = nullptr;
      }
    }
  }

 private:
  static Json entry_of(const ChatDelta& read) {
    Json entry = Json::object();
    Json& delta = entry["delta"] = Json::object();
    if (!read.content.empty()) {
      delta["content"] = read.content;
    }
    if (!read.reasoning_content.empty()) {
      delta["reasoning_content"] = read.reasoning_content;
    }
    for (const ToolCallDelta& call : read.tool_calls) {
      delta["tool_calls"].push_back(call_json(call));
    }
    return entry;
  }

  ChatReader reader_;
  std::shared_ptr<const Plan> plan_;
  Fields* fields_;
};

// Otherwise the reply would fail once a call had begun, with its stream under way.
void check_calls_can_be_written(const Plan& plan, const chat::ReplyFormat& format) {
  if (plan.settings.decoding.single_line && format.calls_need_line_breaks()) {
    throw InputError(
        "single_line cannot go with tools, since this model's calls have line breaks, unless "
        "tool_choice is none");
  }
}

Plan read_chat_plan(Call& call) {
  Fields& fields = call.fields;
  Json implied = Json::object();
  if (fields.flag("logprobs").value_or(false)) {
    implied["logprob_level"] = "tokens";
  } else if (fields.count("top_logprobs", 0, kMaxAlternatives) > 0U &&
             fields.take("logprob_level") == nullptr) {
    throw InputError("top_logprobs needs logprobs to be true");
  }
  return read_plan(call, implied);
}

}  // namespace

ChatService open_chat(const std::shared_ptr<const engine::Model>& model,
                      const std::string& fields) {
  ChatService service = {.defaults = json::parse_ordered(fields)};
  const json::OrderedJson kwargs =
      service.defaults.value("chat_template_kwargs", json::OrderedJson::object());
  service.defaults.erase("chat_template_kwargs");  // A request's own are merged with these.
  try {
    service.turns.emplace(model, engine::ChatOptions{.template_kwargs = kwargs.dump()});
  } catch (const InputError& error) {
    service.refusal = error.what();
  }
  return service;
}

ChatTurn read_turn(Call& call) {
  const Service& service = call.service;
  if (!service.chat.turns) {
    throw InputError(service.chat.refusal);
  }
  for (const std::string_view key : engine::Chat::kKeys) {
    call.fields.mark_read(key);
  }
  json::OrderedJson& request = call.fields.all();
  chat::add_defaults(service.chat.defaults, request);
  ChatTurn turn = service.chat.turns->prepare(request, prompt_limits(call));
  call.fields.warn(turn.warnings);
  return turn;
}

HttpResponse chat_completions(Call& call) {
  const auto plan = std::make_shared<const Plan>(read_chat_plan(call));
  ChatTurn turn = read_turn(call);
  check_calls_can_be_written(*plan, *turn.format);
  std::vector<std::unique_ptr<ChoiceWriter>> writers;
  writers.reserve(plan->choices);
  for (std::uint32_t choice = 0; choice < plan->choices; ++choice) {
    writers.push_back(std::make_unique<MessageWriter>(
        turn.reader(plan->settings.sampling.seed.value(), choice), plan, call.fields));
  }
  return respond(call, kChatDialect, plan, turn.request, {&turn.request.prompt, 1},
                 std::move(writers));
}

}  // namespace nextok::server
