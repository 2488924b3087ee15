// Writes a message, its stream of events, and errors.

#include <utility>
#include <variant>

#include "server/anthropic/anthropic.h"

namespace nextok::server::anthropic {
namespace {

// Nothing checks it. Some clients take thinking that has no signature for text.
constexpr const char* kSignature = "unsigned";

std::string event_text(const char* type, Json fields = Json::object()) {
  fields["type"] = type;
  return named_event(type, json::dump(fields));
}

const char* stop_reason(const event::Finish& finish) {
  if (finish.reply->finish_reason == FinishReason::length) {
    return "max_tokens";
  }
  if (finish.called_tools) {
    return "tool_use";
  }
  return finish.reply->stop_string.empty() ? "end_turn" : "stop_sequence";
}

// Here, the tokens that a cache held are not among the input_tokens.
Json usage_json(const Usage& usage) {
  return {{"input_tokens", usage.prompt_tokens - usage.cached_tokens},
          {"cache_read_input_tokens", usage.cached_tokens},
          {"cache_creation_input_tokens", 0},
          {"output_tokens", usage.completion_tokens},
          {"output_tokens_details", {{"thinking_tokens", usage.reasoning_tokens}}}};
}

// The key under which a block and its deltas have their text.
const char* text_key(Region region) { return region == Region::reasoning ? "thinking" : "text"; }

class MessageWriter final : public ResponseWriter {
 public:
  MessageWriter(const Service& service, bool streams, std::size_t prompt_tokens)
      : streams_(streams),
        message_({{"id", new_id("msg_")},
                  {"type", "message"},
                  {"role", "assistant"},
                  {"model", service.options.model_name},
                  {"stop_reason", nullptr},
                  {"stop_sequence", nullptr},
                  {"usage", usage_json({.prompt_tokens = prompt_tokens})}}) {}

  [[nodiscard]] bool streams() const override { return streams_; }

  void write(std::size_t /*index*/, const ReplyEvent& event, const Send& send) override {
    const std::string events = std::visit([&](const auto& each) { return add(each); }, event);
    if (send && !events.empty()) {
      send(events);
    }
  }

  std::string finish(const Usage& usage, Json report) override {
    Json last = {{"usage", usage_json(usage)}, {"nextok", std::move(report)}};
    if (streams_) {
      last["delta"] = std::move(stop_);
      return event_text("message_delta", std::move(last)) + event_text("message_stop");
    }
    message_.update(stop_);
    message_.update(last);
    return with_member(message_, "content", "[" + content_ + "]");
  }

  std::string fail(const std::string& error) override { return named_event("error", error); }

  [[nodiscard]] bool has_heartbeat() const override { return true; }
  std::string heartbeat() override { return event_text("ping"); }

 private:
  // Each returns its events. A plain response has the blocks that a client would build from them.

  std::string add(const event::Start& /*start*/) {
    Json empty = message_;
    empty["content"] = Json::array();
    return event_text("message_start", {{"message", std::move(empty)}});
  }

  std::string add(const event::BlockStart& start) {
    const Region region = start.block.region;
    if (region == Region::tool_call) {
      block_ = {{"type", "tool_use"}, {"id", start.call_id}, {"name", start.call_name}};
    } else {
      block_ = {{"type", text_key(region)}, {text_key(region), ""}};
    }
    Json empty = block_;
    if (region == Region::tool_call) {
      empty["input"] = Json::object();
    } else if (region == Region::reasoning) {
      empty["signature"] = "";
    }
    return event_text("content_block_start", {{"index", index_}, {"content_block", empty}});
  }

  std::string add(const event::BlockDelta& delta) {
    const Region region = delta.block.region;
    if (!streams_) {
      text_ += delta.text;
      return {};
    }
    if (region == Region::tool_call) {
      return delta_event("input_json_delta", "partial_json", delta.text);
    }
    return delta_event(region == Region::reasoning ? "thinking_delta" : "text_delta",
                       text_key(region), delta.text);
  }

  std::string add(const event::BlockEnd& end) {
    const Region region = end.block.region;
    const std::string text = std::exchange(text_, {});
    std::string events;
    if (region == Region::reasoning) {
      block_["signature"] = kSignature;
      events = delta_event("signature_delta", "signature", kSignature);
    }
    if (region != Region::tool_call) {
      block_[text_key(region)] = text;
      add_item(content_, json::dump(block_));
    } else if (Json::accept(text)) {  // A broken call has no input. Its text follows as a block.
      add_item(content_, with_member(block_, "input", text));
    }
    return events + event_text("content_block_stop", {{"index", index_++}});
  }

  static std::string add(const event::Picked& /*picked*/) { return {}; }

  std::string add(const event::Finish& finish) {
    const std::string_view reason = stop_reason(finish);
    stop_ = {
        {"stop_reason", reason},
        {"stop_sequence", reason == "stop_sequence" ? Json(finish.reply->stop_string) : Json()}};
    // Callers read the first block without asking whether there is one.
    if (index_ != 0) {
      return {};
    }
    const std::string start = add(event::BlockStart());
    return start + add(event::BlockEnd());
  }

  [[nodiscard]] std::string delta_event(const char* type, const char* key,
                                        std::string_view text) const {
    return event_text("content_block_delta",
                      {{"index", index_}, {"delta", {{"type", type}, {key, text}}}});
  }

  bool streams_;
  Json message_;         // Without its content.
  std::string content_;  // The inside of a JSON list.
  Json stop_;
  // Of the block that is open.
  std::size_t index_ = 0;
  Json block_;
  std::string text_;
};

std::string_view error_type(int status) {
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 413:
      return "request_too_large";
    case 429:
      return "rate_limit_error";
    case 503:
      return "overloaded_error";
    default:
      return status >= 500 ? "api_error" : "invalid_request_error";
  }
}

}  // namespace

std::unique_ptr<ResponseWriter> make_writer(const Service& service, bool streams,
                                            std::size_t prompt_tokens) {
  return std::make_unique<MessageWriter>(service, streams, prompt_tokens);
}

std::string error_body(const HttpError& error, std::string_view /*param*/) {
  // The API has no code for this, so agents look for its words, and then shorten their history.
  const bool is_too_long =
      error.code() != nullptr && std::string_view(error.code()) == "context_length_exceeded";
  const std::string message =
      (is_too_long ? "prompt is too long: " : "") + std::string(error.what());
  return json::dump(
      {{"type", "error"}, {"error", {{"type", error_type(error.status())}, {"message", message}}}});
}

}  // namespace nextok::server::anthropic
