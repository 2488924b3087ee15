// Writes a response of /v1/responses, and its stream of events. Each block of the reply is an item.

#include <fmt/format.h>

#include <utility>
#include <variant>

#include "server/openai/logprob_sorter.h"
#include "server/openai/responses.h"

namespace nextok::server::openai {
namespace {

Json response_usage(const Usage& usage) {
  return {
      {"input_tokens", usage.prompt_tokens},
      {"input_tokens_details", {{"cached_tokens", usage.cached_tokens}, {"cache_write_tokens", 0}}},
      {"output_tokens", usage.completion_tokens},
      {"output_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}},
      {"total_tokens", usage.prompt_tokens + usage.completion_tokens}};
}

std::string list_of(std::string_view items) { return fmt::format("[{}]", items); }

class ResponsesWriter final : public ResponseWriter {
 public:
  ResponsesWriter(const Service& service, ResponsePlan plan)
      : plan_(std::move(plan)),
        id_(new_id("")),
        logprobs_(plan_.options, [this](Region region, const Json& token) {
          if (region == Region::visible) {
            add_item(new_logprobs_, json::dump(token));
          }
        }) {
    state_ = {{"id", "resp_" + id_},       {"object", "response"},
              {"created_at", unix_time()}, {"model", service.options.model_name},
              {"status", "in_progress"},   {"store", false},
              {"error", nullptr},          {"incomplete_details", nullptr},
              {"usage", nullptr}};
    echo_ = fmt::format("{}\"tools\":{}", json::dump_open(std::exchange(plan_.echo, {})).substr(1),
                        std::exchange(plan_.tools, {}));
  }

  [[nodiscard]] bool streams() const override { return plan_.options.streams; }

  void write(std::size_t /*index*/, const ReplyEvent& event, const Send& send) override {
    send_ = &send;
    std::visit([&](const auto& each) { add(each); }, event);
  }

  std::string finish(const Usage& usage, Json report) override {
    state_["usage"] = response_usage(usage);
    state_["nextok"] = std::move(report);
    return streams() ? state_event() : response_text();
  }

  // OpenAI's library raises for an event that has an `error`, and other clients wait for the
  // second.
  std::string fail(const std::string& error) override {
    Json fields = json::parse(error);
    const Json cause = fields["error"];
    fields.update(
        {{"code", cause["code"]}, {"message", cause["message"]}, {"param", cause["param"]}});
    const std::string first = event_text("error", std::move(fields));
    state_["status"] = "failed";
    state_["error"] = {
        {"code", cause["type"] == "server_error" ? "server_error" : "invalid_prompt"},
        {"message", cause["message"]}};
    return first + state_event();
  }

  [[nodiscard]] std::size_t logprob_bytes(std::size_t /*index*/) const override {
    return logprob_bytes_ + new_logprobs_.size();
  }
  [[nodiscard]] bool keeps_streamed_logprobs() const override { return true; }

  [[nodiscard]] bool has_heartbeat() const override { return true; }
  std::string heartbeat() override { return state_event(); }

 private:
  // The item that is open. It stays so after its block, since only the next event tells its status.
  struct Item {
    Region region = Region::visible;
    Json fields = {};  // All but its text and its status.
    std::string text = {};
    std::size_t sent = 0;       // Bytes of the text.
    std::string logprobs = {};  // Those that were sent, as the inside of a JSON list.
  };

  void add(const event::Start& /*start*/) {
    if (streams()) {
      (*send_)(event_text("response.created", Json::object(), "response", response_text()));
      (*send_)(state_event());
    }
  }

  void add(const event::BlockStart& start) {
    close_item("completed");
    const Region region = start.block.region;
    item_ = {.region = region, .fields = item_fields(start)};
    Json empty = item_->fields;
    empty["status"] = "in_progress";
    if (region == Region::tool_call) {
      empty["arguments"] = "";
    } else {
      empty["content"] = Json::array();
    }
    emit("response.output_item.added", {{"output_index", index_}, {"item", std::move(empty)}});
    if (region != Region::tool_call) {
      emit("response.content_part.added", place(*item_), "part", part_text(*item_));
    }
  }

  void add(const event::BlockDelta& delta) { item_.value().text += delta.text; }

  static void add(const event::BlockEnd& /*end*/) {}

  // A delta waits for its token, whose logprobs go with it.
  void add(const event::Picked& picked) {
    const bool has_text = item_ && item_->sent != item_->text.size();
    logprobs_.add(picked, has_text && item_->region == Region::visible);
    if (has_text) {
      send_delta(*item_);
    }
  }

  void add(const event::Finish& finish) {
    // An empty answer is a message too, or an agent would ask again.
    if (!item_) {
      add(event::BlockStart());
    }
    logprobs_.settle(item_.value().region);
    const bool is_cut = finish.reply->finish_reason == FinishReason::length;
    state_["status"] = is_cut ? "incomplete" : "completed";
    if (is_cut) {
      state_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    }
    close_item(is_cut ? "incomplete" : "completed");
  }

  [[nodiscard]] Json item_fields(const event::BlockStart& start) const {
    const auto id = [&](const char* prefix) { return fmt::format("{}_{}{}", prefix, id_, index_); };
    if (start.block.region == Region::reasoning) {
      return {{"id", id("rs")}, {"type", "reasoning"}, {"summary", Json::array()}};
    }
    if (start.block.region != Region::tool_call) {
      return {{"id", id("msg")}, {"type", "message"}, {"role", "assistant"}};
    }
    Json call = {{"id", id("fc")},
                 {"type", "function_call"},
                 {"call_id", start.call_id},
                 {"name", start.call_name}};
    if (const auto found = plan_.namespaced.find(start.call_name);
        found != plan_.namespaced.end()) {
      call["namespace"] = found->second.space;
      call["name"] = found->second.name;
    }
    return call;
  }

  static std::string event_name(const Item& item, const char* step) {
    if (item.region == Region::tool_call) {
      return fmt::format("response.function_call_arguments.{}", step);
    }
    return fmt::format("response.{}_text.{}",
                       item.region == Region::reasoning ? "reasoning" : "output", step);
  }

  // The fields that say which text an event is about.
  [[nodiscard]] Json place(const Item& item) const {
    Json fields = {{"item_id", item.fields["id"]}, {"output_index", index_}};
    if (item.region != Region::tool_call) {
      fields["content_index"] = 0;
    }
    return fields;
  }

  static std::string part_text(const Item& item) {
    if (item.region == Region::reasoning) {
      return json::dump({{"type", "reasoning_text"}, {"text", item.text}});
    }
    return with_member(
        {{"type", "output_text"}, {"text", item.text}, {"annotations", Json::array()}}, "logprobs",
        list_of(item.logprobs));
  }

  void send_delta(Item& item) {
    Json fields = place(item);
    fields["delta"] = item.text.substr(std::exchange(item.sent, item.text.size()));
    if (item.region != Region::visible) {
      emit(event_name(item, "delta"), std::move(fields));
      return;
    }
    emit(event_name(item, "delta"), std::move(fields), "logprobs", list_of(new_logprobs_));
    if (!new_logprobs_.empty()) {
      logprob_bytes_ += new_logprobs_.size();
      add_item(item.logprobs, std::exchange(new_logprobs_, {}));
    }
  }

  void close_item(const char* status) {
    if (!item_) {
      return;
    }
    Item item = *std::exchange(item_, std::nullopt);
    const bool is_answer = item.region == Region::visible;
    if (item.sent != item.text.size() || (is_answer && !new_logprobs_.empty())) {
      send_delta(item);
    }
    Json done = place(item);
    std::string whole;
    if (item.region == Region::tool_call) {
      item.fields["status"] = Json::accept(item.text) ? "completed" : "incomplete";
      item.fields["arguments"] = done["arguments"] = item.text;
      done["name"] = item.fields["name"];
      emit(event_name(item, "done"), std::move(done));
      whole = json::dump(item.fields);
    } else {
      item.fields["status"] = status;
      done["text"] = item.text;
      emit(event_name(item, "done"), std::move(done), is_answer ? "logprobs" : "",
           list_of(item.logprobs));
      whole = part_text(item);
      item.logprobs = std::string();
      emit("response.content_part.done", place(item), "part", whole);
      whole = list_of(whole);
      whole = with_member(item.fields, "content", whole);
    }
    emit("response.output_item.done", {{"output_index", index_++}}, "item", whole);
    add_item(output_, whole);
  }

  [[nodiscard]] std::string response_text() const {
    return fmt::format("{}{},\"output\":[{}]}}", json::dump_open(state_), echo_, output_);
  }

  // The event that is named after the response's status.
  std::string state_event() {
    return event_text("response." + state_["status"].get<std::string>(), Json::object(), "response",
                      response_text());
  }

  // With a `key`, the event has one more member, whose value is JSON text.
  std::string event_text(const std::string& type, Json fields, std::string_view key = {},
                         std::string_view value = {}) {
    fields["type"] = type;
    fields["sequence_number"] = sequence_++;
    return named_event(type, key.empty() ? json::dump(fields) : with_member(fields, key, value));
  }

  void emit(const std::string& type, Json fields, std::string_view key = {},
            std::string_view value = {}) {
    if (streams()) {
      (*send_)(event_text(type, std::move(fields), key, value));
    }
  }

  ResponsePlan plan_;
  std::string id_;
  Json state_;          // The fields of the response, but for these two,
  std::string echo_;    // which are JSON text: its members from the request,
  std::string output_;  // and the inside of its list of finished items.
  const Send* send_ = nullptr;
  std::size_t sequence_ = 0;
  std::size_t index_ = 0;  // Of the open item.
  std::optional<Item> item_;
  LogprobSorter logprobs_;
  std::string new_logprobs_;  // Of the answer's tokens since the last delta.
  std::size_t logprob_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ResponseWriter> make_responses_writer(const Service& service, ResponsePlan plan) {
  return std::make_unique<ResponsesWriter>(service, std::move(plan));
}

}  // namespace nextok::server::openai
