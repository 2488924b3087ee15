#include <algorithm>
#include <array>
#include <utility>

#include "chat/prompt/request.h"

namespace nextok::chat {
namespace {

// A role counts as the template's own text and may be parsed as a marker, so only these are taken.
constexpr auto kRoles =
    std::to_array<std::string_view>({"system", "developer", "user", "assistant", "tool"});

std::string read_content(const Field& content, IgnoredFields& ignored) {
  if (content.value().is_string()) {
    return content.string();
  }
  if (content.given() && !content.value().is_array()) {
    content.refuse("a string, a list of parts or null");
  }
  std::string text;
  for (std::size_t index = 0; index < content.list_size(); ++index) {
    const Field part = content.element(index).object();
    const std::string& type = part.member("type").string();
    if (type != "text" && type != "refusal") {
      part.member("type").refuse("\"text\", since the model reads nothing else");
    }
    text += part.member(type).string();
    ignored.add_other_keys(part, {"type", type});
  }
  return text;
}

OrderedJson read_arguments(const Field& arguments) {
  if (arguments.value().is_object()) {
    return arguments.value();
  }
  if (!arguments.given() || arguments.string().empty()) {
    return OrderedJson::object();
  }
  OrderedJson parsed;
  try {
    parsed = json::parse_ordered(arguments.string());
  } catch (const InputError& error) {
    arguments.fail(fmt::format("must hold a JSON object: {}", error.what()));
  }
  if (!parsed.is_object()) {
    arguments.refuse("the text of a JSON object");
  }
  return parsed;
}

OrderedJson read_call(const Field& call, IgnoredFields& ignored) {
  if (const Field type = call.member("type"); type.given() && type.string() != "function") {
    type.refuse("\"function\"");
  }
  const Field function = call.member("function").object();
  // Clients that collect a stream send back its `index`.
  ignored.add_other_keys(call, {"id", "type", "function", "index"});
  ignored.add_other_keys(function, {"name", "arguments"});
  OrderedJson out = OrderedJson::object();
  if (const Field id = call.member("id"); id.given()) {
    out["id"] = id.string();
  }
  out["type"] = "function";
  out["function"] = {{"name", function.member("name").string()},
                     {"arguments", read_arguments(function.member("arguments"))}};
  return out;
}

// A reply that ends inside a call has partial arguments, and the call's text in its content.
// Clients send such a message back as it is.
bool is_cut_short(const Field& call, const std::string& content) {
  const Field arguments = call.member("function").object().member("arguments");
  return !content.empty() && arguments.value().is_string() && arguments.string().starts_with('{') &&
         !OrderedJson::accept(arguments.string());
}

// Copies a text field unless it is empty, since templates test whether the key is there.
bool copy_text(const Field& message, std::string_view key, OrderedJson& out) {
  const Field field = message.member(key);
  const bool has_text = field.given() && !field.string().empty();
  if (has_text) {
    out[key] = field.string();
  }
  return has_text;
}

void read_assistant(const Field& message, const ChatTemplate& chat_template, OrderedJson& out,
                    IgnoredFields& ignored) {
  ignored.add_other_keys(message, {"role", "content", "name", "reasoning_content", "tool_calls"});
  if (copy_text(message, "reasoning_content", out) && chat_template.drops_reasoning) {
    ignored.add(message.member("reasoning_content"), "the chat template shows no past reasoning");
  }
  const Field calls = message.member("tool_calls");
  for (std::size_t index = 0; index < calls.list_size(); ++index) {
    const Field call = calls.element(index).object();
    if (is_cut_short(call, out["content"].get_ref<const std::string&>())) {
      ignored.add(call, "its arguments are not whole JSON");
      continue;
    }
    out["tool_calls"].push_back(read_call(call, ignored));
    if (chat_template.drops_tool_calls) {
      ignored.add(calls, "the chat template shows no tool calls");
    }
  }
}

OrderedJson read_message(const Field& message, bool is_first, const ChatTemplate& chat_template,
                         IgnoredFields& ignored) {
  std::string role = message.member("role").string();
  if (std::ranges::count(kRoles, role) == 0) {
    message.member("role").refuse("system, developer, user, assistant or tool");
  }
  if (role == "developer" && !chat_template.knows_developer) {
    role = "system";
  }
  OrderedJson out = {{"role", role}, {"content", read_content(message.member("content"), ignored)}};
  // A tool's name only repeats that of its call.
  if (copy_text(message, "name", out) && chat_template.drops_names && role != "tool") {
    ignored.add(message.member("name"), "the chat template shows no names");
  }
  if (role == "assistant") {
    read_assistant(message, chat_template, out, ignored);
  } else if (role == "tool") {
    ignored.add_other_keys(message, {"role", "content", "name", "tool_call_id"});
    copy_text(message, "tool_call_id", out);
    if (chat_template.drops_tool_results) {
      ignored.add(message, "the chat template shows no tool results");
    }
  } else {
    ignored.add_other_keys(message, {"role", "content", "name"});
    if (role != "user" &&
        (is_first ? chat_template.drops_first_system : chat_template.drops_later_system)) {
      ignored.add(message, chat_template.drops_first_system
                               ? "the chat template shows no system message"
                               : "the chat template shows a system message only if it is first");
    }
  }
  return out;
}

}  // namespace

OrderedJson read_messages(const Field& messages, const ChatTemplate& chat_template,
                          IgnoredFields& ignored) {
  if (!messages.value().is_array() || messages.value().empty()) {
    messages.refuse("a list of at least one message");
  }
  if (messages.list_size() > kMaxMessages) {
    messages.fail(fmt::format("must be a list of at most {} messages, and has {}", kMaxMessages,
                              messages.list_size()));
  }
  OrderedJson out = OrderedJson::array();
  for (std::size_t index = 0; index < messages.list_size(); ++index) {
    out.push_back(
        read_message(messages.element(index).object(), index == 0, chat_template, ignored));
  }
  return out;
}

}  // namespace nextok::chat
