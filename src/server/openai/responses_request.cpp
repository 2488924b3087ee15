// Reads POST /v1/responses.

#include <fmt/format.h>

#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "server/conversation.h"
#include "server/limits.h"
#include "server/openai/responses.h"
#include "server/settings.h"

namespace nextok::server::openai {
namespace {

constexpr const char* kStoresNothing =
    "is not supported: the server stores nothing, so send the whole conversation as input";

void refuse_stored_state(RequestBody& body) {
  for (const char* key : {"previous_response_id", "conversation", "prompt"}) {
    if (body.take(key) != nullptr) {
      throw InputError(key, fmt::format("{} {}", key, kStoresNothing));
    }
  }
  if (body.flag("background").value_or(false)) {
    throw InputError("background", "background true is not supported: the server stores nothing");
  }
  if (body.flag("store").value_or(false)) {
    body.warn("store has no effect: the server stores nothing");
  }
}

// The name by which the model knows the function that a call or a choice names.
std::string full_name(const Field& holder) {
  const std::string space = text_or_none(holder.member("namespace"));
  return (space.empty() ? "" : space + ".") + holder.member("name").string();
}

class ResponsesReader {
 public:
  ResponsesReader(RequestBody& body, ResponsePlan& plan)
      : body_(body), plan_(plan), conversation_(body) {}

  // Returns the messages. All else goes to the body, under nextok's names.
  JsonValue run() {
    plan_.echo = {{"tool_choice", "auto"}, {"text", {{"format", {{"type", "text"}}}}}};
    if (const OrderedJson tools = body_.take_out("tools"); !tools.is_null()) {
      read_tools({tools, "tools"});
      plan_.tools = tools.dump(-1, ' ', false, Json::error_handler_t::replace);
    }
    read_and_echo(&ResponsesReader::read_instructions, "instructions");
    read_input({body_.take_out("input"), "input"});
    read_and_echo(&ResponsesReader::read_tool_choice, "tool_choice");
    read_and_echo(&ResponsesReader::read_text, "text");
    read_and_echo(&ResponsesReader::read_reasoning, "reasoning");
    read_and_echo(&ResponsesReader::read_truncation, "truncation");
    read_include({body_.take_out("include"), "include"});
    plan_.echo["metadata"] = body_.take_out("metadata");
    body_.rename("messages", "input");
    return conversation_.finish();
  }

 private:
  void read_and_echo(void (ResponsesReader::*reader)(const Field&), const char* key) {
    if (const OrderedJson value = body_.take_out(key); !value.is_null()) {
      (this->*reader)(Field(value, key));
      plan_.echo[key] = value;
    }
  }

  json::IgnoredFields& ignored() { return conversation_.ignored(); }

  // A string, or a list of parts that have text.
  std::string text_of(const Field& content) {
    if (content.value().is_string()) {
      return content.string();
    }
    if (content.given() && !content.value().is_array()) {
      content.refuse("a string or a list of parts");
    }
    std::string text;
    for (const Field& part : objects_in(content)) {
      const std::string& type = part.member("type").string();
      if (!type.ends_with("text") && type != "refusal") {
        part.member("type").refuse("a kind of text, since the model reads nothing else");
      }
      const char* key = type == "refusal" ? "refusal" : "text";
      text += part.member(key).string();
      ignored().add_other_keys(part, {"type", key, "annotations", "logprobs", "parsed"});
    }
    return text;
  }

  void read_instructions(const Field& instructions) {
    if (!instructions.string().empty()) {
      conversation_.add_message(instructions, "system", instructions.string());
    }
  }

  void read_input(const Field& input) {
    if (input.value().is_string()) {
      conversation_.add_message(input, "user", input.string());
      return;
    }
    if (!input.value().is_array() && (input.given() || !plan_.echo.contains("instructions"))) {
      input.refuse("a string or a list of items");
    }
    for (const Field& item : objects_in(input)) {
      const std::string type = text_or_none(item.member("type"));
      if (type == "item_reference" ||
          (type.empty() && item.member("id").given() && !item.member("role").given())) {
        item.fail(fmt::format("refers to a stored item, which {}", kStoresNothing));
      }
      read_item(item, type.empty() ? "message" : type);
    }
  }

  void read_item(const Field& item, const std::string& type) {
    if (type == "message") {
      read_message(item);
    } else if (type == "reasoning") {
      read_past_reasoning(item);
    } else if (type == "function_call") {
      ignored().add_other_keys(item, {"type", "id", "status", "call_id", "name", "namespace",
                                      "arguments", "parsed_arguments"});
      conversation_.add_call(item, item.member("call_id"), full_name(item),
                             item.member("arguments").value());
    } else if (type == "custom_tool_call") {
      conversation_.add_call(item, item.member("call_id"), full_name(item),
                             {{"input", item.member("input").string()}});
    } else if (type == "function_call_output" || type == "custom_tool_call_output") {
      ignored().add_other_keys(item,
                               {"type", "id", "status", "call_id", "name", "namespace", "output"});
      conversation_.add_result(item, item.member("call_id"), text_of(item.member("output")));
    } else if (type == "additional_tools") {
      read_tools(item.member("tools"));
    } else if (type.ends_with("_call") || type.ends_with("_output")) {
      ignored().add(item, "it belongs to a built-in tool, and the server has none");
    } else {
      item.member("type").refuse("message, reasoning, function_call or function_call_output");
    }
  }

  void read_message(const Field& message) {
    ignored().add_other_keys(message, {"type", "id", "status", "role", "content"});
    const std::string& role = message.member("role").string();
    if (role != "user" && role != "assistant" && role != "system" && role != "developer") {
      message.member("role").refuse("user, assistant, system or developer");
    }
    std::string text = text_of(message.member("content"));
    if (role != "assistant") {
      conversation_.add_message(message, role, std::move(text));
      return;
    }
    // One reply has text on both sides of its calls, but not two texts in a row.
    if (conversation_.ends_in_turn_with("content") &&
        !conversation_.ends_in_turn_with("tool_calls")) {
      conversation_.close_turn();
    }
    conversation_.add_answer(message, text);
  }

  void read_past_reasoning(const Field& item) {
    std::string text = text_of(item.member("content"));
    text = text.empty() ? text_of(item.member("summary")) : std::move(text);
    if (text.empty() && item.member("encrypted_content").given()) {
      ignored().add(item, "only the service that wrote it can read it");
    }
    conversation_.add_reasoning(item, text);
  }

  void read_tools(const Field& tools) {
    for (const Field& tool : objects_in(tools)) {
      if (tool.member("type").string() == "namespace") {
        read_namespace(tool);
      } else if (is_function(tool)) {
        plain_names_.insert(tool.member("name").string());
        conversation_.add_tool(tool, tool.member("name").string(),
                               text_or_none(tool.member("description")), "parameters");
      }
    }
  }

  // Templates know no namespaces. Each function gets the prefix, and the first the description.
  void read_namespace(const Field& space) {
    constexpr std::size_t kMaxNameBytes = 128;
    ignored().add_other_keys(space, {"type", "name", "description", "tools"});
    const std::string& prefix = space.member("name").string();
    if (prefix.empty() || prefix.size() > kMaxNameBytes) {
      space.member("name").refuse(fmt::format("1 to {} characters", kMaxNameBytes));
    }
    std::string about = text_or_none(space.member("description"));
    about = about.empty() ? "" : fmt::format("{}: {}\n\n", prefix, about);
    for (const Field& tool : objects_in(space.member("tools"))) {
      if (is_function(tool)) {
        const std::string& name = tool.member("name").string();
        const std::string full = fmt::format("{}.{}", prefix, name);
        plan_.namespaced[full] = {prefix, name};
        full_names_.emplace(name, full);
        conversation_.add_tool(tool, full,
                               std::exchange(about, "") + text_or_none(tool.member("description")),
                               "parameters");
      }
    }
  }

  // Any other tool is left out, with a warning.
  bool is_function(const Field& tool) {
    const Field type = tool.member("type");
    if (type.string() != "function") {
      ignored().add(tool, "the server has only functions, not " + json::excerpt(type.value()));
      return false;
    }
    ignored().add_other_keys(tool, {"type", "name", "description", "parameters", "strict"});
    return true;
  }

  // A choice may leave out the namespace, if the name is that of just one function.
  [[nodiscard]] std::string chosen_name(const Field& choice) const {
    std::string name = full_name(choice);
    if (plain_names_.contains(name) || plan_.namespaced.contains(name)) {
      return name;
    }
    const auto [first, end] = full_names_.equal_range(name);
    if (first != end && std::next(first) != end) {
      choice.member("name").fail("is in several namespaces, so the choice needs a namespace too");
    }
    return first != end ? first->second : name;
  }

  void allow_namespace(const Field& space, OrderedJson& allowed) {
    const std::string& name = space.member("name").string();
    if (!allowed_spaces_.insert(name).second) {
      return;
    }
    const std::size_t before = allowed.size();
    const std::string prefix = name + ".";
    for (auto each = plan_.namespaced.lower_bound(prefix);
         each != plan_.namespaced.end() && each->first.starts_with(prefix); ++each) {
      if (each->second.space == name) {
        allowed.push_back(named_function(each->first));
      }
    }
    if (allowed.size() == before) {
      space.member("name").refuse("the name of a namespace that has functions");
    }
  }

  void read_tool_choice(const Field& choice) {
    const Field type = choice.member("type");
    if (!choice.value().is_object()) {
      body_.imply("tool_choice", choice.value());
    } else if (type.value() == "function") {
      body_.imply("tool_choice", named_function(chosen_name(choice)));
      body_.rename("tool_choice.function", "tool_choice");
    } else if (type.value() == "allowed_tools") {
      OrderedJson allowed = {{"mode", choice.member("mode").value()},
                             {"tools", OrderedJson::array()}};
      for (const Field& tool : objects_in(choice.member("tools"))) {
        if (tool.member("type").value() == "function") {
          const std::string path =
              fmt::format("tool_choice.allowed_tools.tools[{}]", allowed["tools"].size());
          body_.rename(path + ".function", tool.name());
          allowed["tools"].push_back(named_function(chosen_name(tool)));
        } else if (tool.member("type").value() == "namespace") {
          allow_namespace(tool, allowed["tools"]);
        } else {
          ignored().add(tool, "only a function can be allowed");
        }
      }
      body_.imply("tool_choice", {{"type", "allowed_tools"}, {"allowed_tools", allowed}});
      body_.rename("tool_choice.allowed_tools", "tool_choice");
    } else {
      type.refuse("function or allowed_tools, since the server has no built-in tools");
    }
  }

  void read_text(const Field& text) {
    ignored().add_other_keys(text.object(), {"format"});
    const Field format = text.member("format");
    if (!format.given()) {
      return;
    }
    OrderedJson given = format.object().value();
    if (format.member("type").value() == "json_schema") {
      given.erase("type");
      OrderedJson wrapped = {{"type", "json_schema"}};
      wrapped["json_schema"] = std::move(given);
      given = std::move(wrapped);
      body_.rename("response_format.json_schema", format.name());
    }
    body_.translate(format.name(), "response_format", std::move(given));
  }

  void read_reasoning(const Field& reasoning) {
    ignored().add_other_keys(reasoning.object(), {"effort", "summary"});
    if (const Field effort = reasoning.member("effort"); effort.given()) {
      body_.translate(effort.name(), "reasoning_effort", effort.string());
    }
    if (const Field summary = reasoning.member("summary"); summary.given()) {
      ignored().add(summary, "a reasoning item has the whole text as its content");
    }
  }

  void read_truncation(const Field& truncation) {
    if (truncation.value() != "auto" && truncation.value() != "disabled") {
      truncation.refuse("auto or disabled");
    }
    body_.translate(truncation.name(), "keep_end", truncation.value() == "auto");
  }

  void read_include(const Field& include) {
    bool wants_logprobs = body_.count("top_logprobs", 0, kMaxAlternatives) > 0U;
    for (std::size_t index = 0; index < include.list_size(); ++index) {
      const Field wanted = include.element(index);
      if (wanted.string() == "message.output_text.logprobs") {
        wants_logprobs = true;
      } else {
        ignored().add(wanted, "a response has no " + json::excerpt(wanted.value()));
      }
    }
    if (wants_logprobs) {
      body_.imply("logprob_level", "tokens");
    }
  }

  RequestBody& body_;
  ResponsePlan& plan_;
  Conversation conversation_;
  std::set<std::string> plain_names_;                   // Of the functions in no namespace.
  std::multimap<std::string, std::string> full_names_;  // Of the others, by their own names.
  std::set<std::string> allowed_spaces_;
};

}  // namespace

HttpResponse responses(RequestContext& context) {
  RequestBody& body = context.body;
  refuse_stored_state(body);
  ResponsePlan plan;
  GenerateRequest request;
  request.prompts.emplace_back(ResponsesReader(body, plan).run());
  body.read_alias("max_output_tokens", "max_tokens");
  read_settings(context.reading(), request.options);
  body.read_options<ChatOptions>(request.options);
  const bool lists_scores = has_logprobs(context.service.policy, request.options);
  plan.options = {.streams = body.flag("stream").value_or(false),
                  .has_logprobs = lists_scores,
                  .policy_logprobs = lists_scores && read_policy_logprobs(body)};
  plan.echo["parallel_tool_calls"] = request.options.get(&ChatOptions::parallel_tool_calls);

  PreparedRequest prepared = prepare_request(context, std::move(request));
  const std::int64_t max_tokens = prepared.settings.get(&DecodeSettings::max_tokens);
  plan.echo["max_output_tokens"] = max_tokens >= 0 ? Json(max_tokens) : Json();
  plan.echo["temperature"] = prepared.settings.get(&SamplingSettings::temperature);
  plan.echo["top_p"] = prepared.settings.get(&SamplingSettings::top_p);
  return respond(context, std::move(prepared),
                 make_responses_writer(context.service, std::move(plan)));
}

}  // namespace nextok::server::openai
