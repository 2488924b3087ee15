#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "chat/formats/atoms.h"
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

std::optional<OrderedJson> parsed(const std::string& text) try {
  return json::parse_ordered(text);
} catch (const InputError&) {
  return std::nullopt;
}

// Agents send back whatever a model wrote, and templates take only an object. So anything else
// becomes the one member of an object.
OrderedJson read_arguments(const Field& arguments) {
  OrderedJson value = arguments.value();
  // Some clients encode the text twice.
  for (int round = 0; round < 2 && value.is_string(); ++round) {
    const auto& text = value.get_ref<const std::string&>();
    value = trimmed(text).empty() ? OrderedJson() : parsed(text).value_or(value);
  }
  if (value.is_null()) {
    return OrderedJson::object();
  }
  return value.is_object() ? value : OrderedJson{{"arguments", std::move(value)}};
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
// Clients send such a message back as it is. Unless a result follows, the text is enough.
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

void read_reasoning_text(const Field& message, const Capabilities& can, OrderedJson& out,
                         IgnoredFields& ignored) {
  const Field usual = message.member("reasoning_content");
  const Field other = message.member("reasoning");  // As vLLM and OpenRouter name it.
  const auto has_text = [](const Field& field) { return field.given() && !field.string().empty(); };
  const Field& used = has_text(usual) ? usual : other;
  if (has_text(other) && other.value() != used.value()) {
    ignored.add(other, "the message has reasoning_content too");
  }
  if (has_text(used)) {
    out["reasoning_content"] = used.string();
    if (can.reasoning_key.empty()) {
      ignored.add(used, "the chat template shows no past reasoning");
    }
  }
}

void read_assistant(const Field& message, bool is_answered, const Capabilities& can,
                    OrderedJson& out, IgnoredFields& ignored) {
  ignored.add_other_keys(
      message, {"role", "content", "name", "reasoning_content", "reasoning", "tool_calls"});
  read_reasoning_text(message, can, out, ignored);
  const Field calls = message.member("tool_calls");
  for (std::size_t index = 0; index < calls.list_size(); ++index) {
    const Field call = calls.element(index).object();
    if (!is_answered && is_cut_short(call, out["content"].get_ref<const std::string&>())) {
      ignored.add(call, "its arguments are not whole JSON");
    } else {
      out["tool_calls"].push_back(read_call(call, ignored));
    }
  }
  if (!out.contains("tool_calls")) {
    return;
  }
  const Field content = message.member("content");
  if (!content.given()) {
    out["content"] = nullptr;
  } else if (!trimmed(out["content"].get_ref<const std::string&>()).empty() &&
             can.shows_calls_beside_content && !can.shows_content_beside_calls) {
    ignored.add(content, "the chat template shows no content beside tool calls");
  }
}

OrderedJson read_message(const Field& message, bool is_answered, const Capabilities& can,
                         IgnoredFields& ignored) {
  std::string role = message.member("role").string();
  if (std::ranges::count(kRoles, role) == 0) {
    message.member("role").refuse("system, developer, user, assistant or tool");
  }
  if (role == "developer" && !can.knows_developer) {
    role = "system";
  }
  OrderedJson out = {{"role", role}, {"content", read_content(message.member("content"), ignored)}};
  // A tool's name only repeats that of its call.
  if (copy_text(message, "name", out) && can.drops_names && role != "tool") {
    ignored.add(message.member("name"), "the chat template shows no names");
  }
  if (role == "assistant") {
    read_assistant(message, is_answered, can, out, ignored);
  } else if (role == "tool") {
    ignored.add_other_keys(message, {"role", "content", "name", "tool_call_id"});
    copy_text(message, "tool_call_id", out);
  } else {
    ignored.add_other_keys(message, {"role", "content", "name"});
  }
  return out;
}

}  // namespace

OrderedJson read_messages(const Field& messages, const Capabilities& can, IgnoredFields& ignored) {
  if (!messages.value().is_array() || messages.value().empty()) {
    messages.refuse("a list of at least one message");
  }
  if (messages.list_size() > kMaxMessages) {
    messages.fail(fmt::format("must be a list of at most {} messages, and has {}", kMaxMessages,
                              messages.list_size()));
  }
  OrderedJson out = OrderedJson::array();
  for (std::size_t index = 0; index < messages.list_size(); ++index) {
    const bool is_answered = index + 1 < messages.list_size() &&
                             messages.element(index + 1).member("role").value() == "tool";
    out.push_back(read_message(messages.element(index).object(), is_answered, can, ignored));
  }
  return out;
}

}  // namespace nextok::chat
