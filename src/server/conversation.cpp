#include "server/conversation.h"

#include <fmt/format.h>

#include <utility>

#include "server/limits.h"

namespace nextok::server {
namespace {

void append_to(OrderedJson& member, std::string_view text) {
  if (member.is_null()) {
    member = "";
  }
  member.get_ref<std::string&>() += text;
}

// An object that outgrows its storage copies its values, which may be megabytes.
OrderedJson roomy_object() {
  constexpr std::size_t kMaxMembers = 4;
  OrderedJson object = OrderedJson::object();
  object.get_ref<OrderedJson::object_t&>().reserve(kMaxMembers);
  return object;
}

}  // namespace

std::vector<Field> objects_in(const Field& list) {
  if (list.list_size() > kMaxTranslatedItems) {
    list.fail(fmt::format("must be a list of at most {}, and has {}", kMaxTranslatedItems,
                          list.list_size()));
  }
  std::vector<Field> objects;
  objects.reserve(list.list_size());
  for (std::size_t index = 0; index < list.list_size(); ++index) {
    objects.push_back(list.element(index).object());
  }
  return objects;
}

void Conversation::add_message(const Field& origin, std::string_view role, std::string text) {
  close_turn();
  body_->rename(fmt::format("messages[{}]", messages_.size()), origin.name());
  OrderedJson& message = messages_.emplace_back(roomy_object());
  message["role"] = role;
  message["content"] = std::move(text);
}

void Conversation::add_result(const Field& origin, const Field& call_id, std::string text) {
  add_message(origin, "tool", std::move(text));
  messages_.back()["tool_call_id"] = text_or_none(call_id);
}

void Conversation::add_reasoning(const Field& origin, std::string_view text) {
  if (!text.empty()) {
    append_to(turn(origin)["reasoning_content"], text);
    body_->rename(fmt::format("messages[{}].reasoning_content", messages_.size() - 1),
                  origin.name());
  }
}

void Conversation::add_answer(const Field& origin, std::string_view text) {
  append_to(turn(origin)["content"], text);
}

void Conversation::add_call(const Field& origin, const Field& id, std::string name,
                            OrderedJson arguments) {
  OrderedJson& calls = turn(origin)["tool_calls"];
  body_->rename(fmt::format("messages[{}].tool_calls[{}]", messages_.size() - 1, calls.size()),
                origin.name());
  OrderedJson call = named_function(std::move(name));
  call["id"] = id.string();
  call["function"]["arguments"] = std::move(arguments);
  calls.push_back(std::move(call));
}

bool Conversation::ends_in_turn_with(std::string_view key) const {
  return !messages_.empty() && messages_.back()["role"] == "assistant" &&
         json::given(messages_.back(), key) != nullptr;
}

// Templates show a tool's keys in their order, so these come as a chat's client has them.
void Conversation::add_tool(const Field& tool, std::string name, std::string description,
                            std::string_view schema_key) {
  const std::string path = fmt::format("tools[{}]", tools_.size());
  const Field schema = tool.member(schema_key);
  body_->rename(path, tool.name());
  body_->rename(path + ".function", tool.name());
  body_->rename(path + ".function.parameters", schema.name());
  OrderedJson function = roomy_object();
  function["name"] = std::move(name);
  if (tool.member("description").given() || !description.empty()) {
    function["description"] = std::move(description);
  }
  if (schema.given()) {
    function["parameters"] = schema.value();
  }
  if (tool.member("strict").boolean(false)) {
    function["strict"] = true;
  }
  tools_.emplace_back(named_function(""))["function"] = std::move(function);
}

JsonValue Conversation::finish() {
  if (!tools_.empty()) {
    body_->imply("tools", std::move(tools_));
  }
  body_->warn_of(ignored_);
  return json::to_value(std::move(messages_));
}

OrderedJson& Conversation::turn(const Field& origin) {
  if (!is_turn_open_) {
    add_message(origin, "assistant", "");
    messages_.back()["content"] = nullptr;
    is_turn_open_ = true;
  }
  return messages_.back();
}

OrderedJson named_function(std::string name) {
  return {{"type", "function"}, {"function", {{"name", std::move(name)}}}};
}

std::string text_or_none(const Field& field) { return field.given() ? field.string() : ""; }

}  // namespace nextok::server
