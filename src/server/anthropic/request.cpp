// Reads POST /v1/messages and /v1/messages/count_tokens.

#include <utility>

#include "server/anthropic/anthropic.h"
#include "server/conversation.h"
#include "server/routes/routes.h"
#include "server/settings.h"

namespace nextok::server::anthropic {
namespace {

// Every prefix is cached, so what this key asks for holds without it.
constexpr std::string_view kCacheControl = "cache_control";

// Claude Code starts its system prompt with this, and then `key=value;` pairs that change with each
// request. They say nothing to a model, and no cache would get past them.
constexpr std::string_view kBillingHeader = "x-anthropic-billing-header:";

std::size_t billing_header_size(std::string_view text) {
  if (!text.starts_with(kBillingHeader)) {
    return 0;
  }
  for (std::size_t size = kBillingHeader.size();;) {
    const std::size_t end = text.find_first_of("; \n", text.find_first_not_of(' ', size));
    if (end == std::string_view::npos || text[end] != ';' || text.find('=', size) > end) {
      return size;
    }
    size = end + 1;
  }
}

class MessagesReader {
 public:
  explicit MessagesReader(RequestBody& body) : body_(body), conversation_(body) {}

  // Returns the messages. All else that shapes the prompt goes to the body, under nextok's names.
  JsonValue run() {
    body_.take(kCacheControl);
    read(&MessagesReader::read_system, "system");
    read(&MessagesReader::read_messages, "messages");
    read(&MessagesReader::read_tools, "tools");
    read(&MessagesReader::read_tool_choice, "tool_choice");
    read(&MessagesReader::read_output_config, "output_config");
    read(&MessagesReader::read_format, "output_format");
    read(&MessagesReader::read_thinking, "thinking");
    read(&MessagesReader::read_metadata, "metadata");
    return conversation_.finish();
  }

 private:
  void read(void (MessagesReader::*reader)(const Field&), const char* key) {
    if (const OrderedJson value = body_.take_out(key);
        !value.is_null() || reader == &MessagesReader::read_messages) {
      (this->*reader)(Field(value, key));
    }
  }

  json::IgnoredFields& ignored() { return conversation_.ignored(); }

  const std::string& text_of_block(const Field& block) {
    if (block.member("type").string() != "text") {
      block.member("type").refuse("\"text\", since the model reads nothing else");
    }
    ignored().add_other_keys(block, {"type", "text", kCacheControl});
    return block.member("text").string();
  }

  // A string, or a list of text blocks.
  std::string text_of(const Field& content) {
    if (content.value().is_string()) {
      return content.string();
    }
    std::string text;
    for (const Field& block : objects_in(content)) {
      text += text_of_block(block);
    }
    return text;
  }

  void read_system(const Field& system) {
    std::string text = text_of(system);
    if (const std::size_t size = billing_header_size(text); size != 0) {
      text.erase(0, size);
      ignored().add({system.value(), "the billing header in system"},
                    "it would keep every prompt out of the cache");
    }
    if (!text.empty()) {
      conversation_.add_message(system, "system", std::move(text));
    }
  }

  void read_messages(const Field& messages) {
    if (messages.list_size() == 0) {
      messages.refuse("a list of at least one message");
    }
    for (const Field& message : objects_in(messages)) {
      ignored().add_other_keys(message, {"role", "content"});
      const std::string& role = message.member("role").string();
      const Field content = message.member("content");
      if (role != "user" && role != "assistant" && role != "system") {
        message.member("role").refuse("user, assistant or system");
      }
      if (!content.value().is_string() && !content.value().is_array()) {
        content.refuse("a string or a list of blocks");
      }
      if (role == "system" || content.value().is_string() || content.value().empty()) {
        conversation_.add_message(message, role, text_of(content));
      } else if (role == "user") {
        read_user_blocks(message);
      } else {
        read_assistant_blocks(message);
      }
    }
    // In this API, the reply goes on from a last message of the assistant.
    if (conversation_.ends_in_turn_with("content") &&
        !conversation_.ends_in_turn_with("tool_calls") && !body_.has("continue_final_message") &&
        !body_.has("add_generation_prompt")) {
      body_.imply("continue_final_message", true);
      continues_ = true;
    }
  }

  // Each result is a message of its own, and the user's text follows them.
  void read_user_blocks(const Field& message) {
    std::optional<std::string> text;
    for (const Field& block : objects_in(message.member("content"))) {
      if (block.member("type").string() != "tool_result") {
        text = std::move(text).value_or("") + text_of_block(block);
        continue;
      }
      ignored().add_other_keys(block,
                               {"type", "tool_use_id", "content", "is_error", kCacheControl});
      // Chat templates have no mark for a failure.
      const char* mark = block.member("is_error").boolean(false) ? "Error: " : "";
      conversation_.add_result(block, block.member("tool_use_id"),
                               mark + text_of(block.member("content")));
    }
    if (text) {
      conversation_.add_message(message, "user", std::move(*text));
    }
  }

  void read_assistant_blocks(const Field& message) {
    conversation_.close_turn();
    for (const Field& block : objects_in(message.member("content"))) {
      const std::string& type = block.member("type").string();
      if (type == "thinking") {
        ignored().add_other_keys(block, {"type", "thinking", "signature"});
        conversation_.add_reasoning(block, block.member("thinking").string());
      } else if (type == "tool_use") {
        ignored().add_other_keys(block, {"type", "id", "name", "input", kCacheControl});
        conversation_.add_call(block, block.member("id"), block.member("name").string(),
                               block.member("input").value());
      } else if (type == "redacted_thinking" || type == "server_tool_use" ||
                 type.ends_with("_tool_result")) {
        ignored().add(block, "only the service that wrote it can read it");
      } else {
        conversation_.add_answer(block, text_of_block(block));
      }
    }
  }

  void read_tools(const Field& tools) {
    for (const Field& tool : objects_in(tools)) {
      if (const Field type = tool.member("type"); type.given() && type.string() != "custom") {
        ignored().add(tool, "the server has no built-in tool " + json::excerpt(type.value()));
        continue;
      }
      // Arguments always stream as they come.
      ignored().add_other_keys(tool, {"type", "name", "description", "input_schema", "strict",
                                      "eager_input_streaming", kCacheControl});
      conversation_.add_tool(tool, tool.member("name").string(),
                             text_or_none(tool.member("description")), "input_schema");
    }
  }

  void read_tool_choice(const Field& choice) {
    const Field type = choice.object().member("type");
    ignored().add_other_keys(choice, {"type", "name", "disable_parallel_tool_use"});
    if (type.value() == "tool") {
      body_.imply("tool_choice", named_function(choice.member("name").string()));
      body_.rename("tool_choice.function", "tool_choice");
    } else if (type.value() == "auto" || type.value() == "none" || type.value() == "any") {
      body_.imply("tool_choice", type.value() == "any" ? "required" : type.string());
    } else {
      type.refuse("auto, any, tool or none");
    }
    if (const Field single = choice.member("disable_parallel_tool_use"); single.given()) {
      body_.translate(single.name(), "parallel_tool_calls", !single.boolean(false));
    }
  }

  void read_output_config(const Field& config) {
    ignored().add_other_keys(config.object(), {"format", "effort"});
    if (const Field format = config.member("format"); format.given()) {
      read_format(format);
    }
    if (const Field effort = config.member("effort"); effort.given()) {
      body_.translate(effort.name(), "reasoning_effort", effort.string());
    }
  }

  void read_format(const Field& format) {
    ignored().add_other_keys(format.object(), {"type", "schema"});
    if (format.member("type").value() != "json_schema") {
      format.member("type").refuse("\"json_schema\"");
    }
    if (continues_) {
      format.fail(
          "cannot go with a last message of the assistant, since the JSON would start anew");
    }
    const Field schema = format.member("schema");
    body_.translate(schema.name(), "json_schema", schema.object().value());
  }

  void read_thinking(const Field& thinking) {
    const Field type = thinking.object().member("type");
    if (type.value() == "enabled") {
      ignored().add_other_keys(thinking, {"type", "budget_tokens"});
      const Field budget = thinking.member("budget_tokens");
      if (!budget.value().is_number_unsigned()) {
        budget.refuse("a whole number of tokens");
      }
      body_.translate(budget.name(), "reasoning_budget", budget.value());
    } else if (type.value() == "adaptive" || type.value() == "disabled") {
      ignored().add_other_keys(thinking, {"type"});
    } else {
      type.refuse("enabled, adaptive or disabled");
    }
    const bool is_off = type.value() == "disabled";
    if (is_off && !body_.take_out("reasoning_effort").is_null()) {
      ignored().add({type.value(), body_.in_own_words("reasoning_effort")}, "thinking is disabled");
    }
    if (body_.take("reasoning_effort") == nullptr) {
      body_.translate("thinking", "reasoning_effort", is_off ? "none" : "auto");
    }
  }

  void read_metadata(const Field& metadata) {
    ignored().add_other_keys(metadata.object(), {"user_id"});
    if (const Field user = metadata.member("user_id"); user.given()) {
      body_.translate(user.name(), "user", user.string());
    }
  }

  RequestBody& body_;
  Conversation conversation_;
  bool continues_ = false;
};

GenerateRequest read_prompt(RequestBody& body) {
  GenerateRequest request;
  request.prompts.emplace_back(MessagesReader(body).run());
  body.read_options<ChatOptions>(request.options);
  return request;
}

}  // namespace

HttpResponse messages(RequestContext& context) {
  RequestBody& body = context.body;
  GenerateRequest request = read_prompt(body);
  body.read_alias("stop_sequences", "stop");
  read_settings(context.reading(), request.options);
  if (request.options.get(&DecodeSettings::logprob_level) == LogprobLevel::tokens) {
    body.warn("logprob_level tokens has no effect: this API has a place only for their summary");
  }
  const bool streams = body.flag("stream").value_or(false);
  PreparedRequest prepared = prepare_request(context, std::move(request));
  auto writer = make_writer(context.service, streams, prepared.prompts.front().size());
  return respond(context, std::move(prepared), std::move(writer));
}

HttpResponse count_tokens(RequestContext& context) {
  GenerateRequest request = read_prompt(context.body);
  context.body.read_options<RequestOptions>(request.options);
  context.body.text("model");
  const std::size_t tokens = count_prompt_tokens(context, std::move(request));
  return post_response(context, {{"input_tokens", tokens}});
}

}  // namespace nextok::server::anthropic
