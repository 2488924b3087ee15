// POST /v1/chat/completions.

#include <utility>
#include <variant>
#include <vector>

#include "server/openai/logprob_sorter.h"
#include "server/openai/response.h"

namespace nextok::server::openai {
namespace {

constexpr ObjectNames kChatNames = {"chatcmpl-", "chat.completion", "chat.completion.chunk"};

const char* key_of(Region region) {
  if (region == Region::visible) {
    return "content";
  }
  return region == Region::reasoning ? "reasoning_content" : "tool_calls";
}

void append(Json& text, std::string_view more) {
  text = text.is_null() ? std::string(more) : text.get<std::string>().append(more);
}

// Gathers what each token makes final into one entry, with the token's logprobs.
class MessageChoice final : public ChoiceWriter {
 public:
  explicit MessageChoice(const ResponseOptions& options)
      : options_(options), logprobs_(options, [this](Region region, Json token) {
          entry_["logprobs"][key_of(region)].push_back(std::move(token));
        }) {}

  void write(const ReplyEvent& event, const Emit& emit) override {
    if (std::visit([&](const auto& each) { return add(each); }, event)) {
      entry_.emplace("delta", Json::object());
      emit(std::exchange(entry_, Json::object()));
    }
  }

  void reshape(Json& choice) override {
    Json& message = choice["message"] = std::move(choice["delta"]);
    choice.erase("delta");
    message["refusal"] = nullptr;
    if (message.contains("tool_calls")) {
      for (Json& call : message["tool_calls"]) {
        call.erase("index");
      }
      if (message["content"].get_ref<std::string&>().empty()) {
        message["content"] = nullptr;
      }
    }
  }

 private:
  // Each returns whether the entry is ready to go.

  // It has no token, since OpenAI's client counts the logprobs of a choice's first chunk twice.
  bool add(const event::Start& /*start*/) {
    entry_["delta"] = {{"role", "assistant"}, {"content", ""}};
    if (options_.has_logprobs) {
      entry_["logprobs"] = {{"content", Json::array()}, {"refusal", nullptr}};
    }
    return true;
  }

  bool add(const event::BlockStart& start) {
    if (!start.call_id.empty()) {
      Json& call = call_entry(start.block.call);
      call["id"] = start.call_id;
      call["type"] = "function";
      call["function"]["name"] = start.call_name;
    }
    return false;
  }

  bool add(const event::BlockDelta& delta) {
    append(delta.block.region == Region::tool_call
               ? call_entry(delta.block.call)["function"]["arguments"]
               : entry_["delta"][key_of(delta.block.region)],
           delta.text);
    return false;
  }

  static bool add(const event::BlockEnd& /*end*/) { return false; }

  bool add(const event::Picked& picked) {
    logprobs_.add(picked, has_content());
    return !entry_.empty();
  }

  bool add(const event::Finish& finish) {
    logprobs_.settle(finish.called_tools && !has_content() ? Region::tool_call : Region::visible);
    entry_["finish_reason"] = finish_reason(finish);
    return true;
  }

  [[nodiscard]] bool has_content() const {
    return entry_.contains("delta") && entry_["delta"].contains("content");
  }

  Json& call_entry(std::size_t index) {
    Json& calls = entry_["delta"]["tool_calls"];
    if (calls.empty() || calls.back()["index"] != index) {
      calls.push_back({{"index", index}, {"function", {{"arguments", ""}}}});
    }
    return calls.back();
  }

  ResponseOptions options_;
  Json entry_ = Json::object();
  LogprobSorter logprobs_;
};

}  // namespace

HttpResponse chat_completions(RequestContext& context) {
  GenerateRequest request;
  const ResponseOptions options = read_chat(context.reading(), request);
  PreparedRequest prepared = prepare_request(context, std::move(request));
  std::vector<std::unique_ptr<ChoiceWriter>> choices(prepared.choices);
  for (auto& choice : choices) {
    choice = std::make_unique<MessageChoice>(options);
  }
  return respond(context, std::move(prepared),
                 make_writer(context.service, kChatNames, options, std::move(choices)));
}

}  // namespace nextok::server::openai
