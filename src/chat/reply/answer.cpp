#include "chat/reply/answer.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace nextok::chat {
namespace {

using Kind = Answer::Kind;

Answer read_response_format(const Field& field, IgnoredFields& ignored) {
  const Field type = field.member("type");
  if (type.value() == "json_object") {
    ignored.add_other_keys(field, {"type", "schema"});  // llama.cpp's clients give a schema here.
    return {Kind::schema, field.name(), field.member("schema")};
  }
  if (type.value() != "json_schema") {
    type.refuse("text, json_object or json_schema");
  }
  const Field named = field.member("json_schema");
  ignored.add_other_keys(field, {"type", "json_schema"});
  ignored.add_other_keys(named.object(), {"name", "description", "schema", "strict"});
  const Field schema = named.member("schema");
  if (!schema.given()) {
    schema.refuse("a JSON schema");
  }
  const Field description = named.member("description");
  return {Kind::schema, field.name(), schema, named.member("strict").boolean(false),
          description.given() ? description.string() : ""};
}

// vLLM's field. Its clients send the keys that they do not use as null or false.
std::optional<Answer> read_structured_outputs(const Field& field) {
  static const OrderedJson kAnyObject;
  std::optional<Answer> found;
  for (const auto& entry : field.object().value().items()) {
    const std::string& key = entry.key();
    const Field own = field.member(key);
    if (!own.given() || (own.value() == false && key != "json")) {
      continue;
    }
    constexpr std::array kKeys = {std::pair("json", Kind::schema),
                                  std::pair("json_object", Kind::schema),
                                  std::pair("grammar", Kind::gbnf), std::pair("regex", Kind::regex),
                                  std::pair("choice", Kind::choices)};
    const auto* known = std::ranges::find_if(kKeys, [&](auto each) { return key == each.first; });
    if (known == kKeys.end()) {
      field.fail(fmt::format("has {}, which is not supported", json::excerpt(key)));
    }
    if (found) {
      own.fail("cannot go with " + found->value.name());
    }
    const bool is_any_object = key == "json_object" && own.boolean(false);
    found = {known->second, field.name(), is_any_object ? Field(kAnyObject, own.name()) : own};
  }
  return found;
}

std::optional<Answer> read_field(const Field& field, IgnoredFields& ignored) {
  const std::string& name = field.name();
  if (name == "response_format") {
    if (field.object().member("type").value() != "text") {
      return read_response_format(field, ignored);
    }
    ignored.add_other_keys(field, {"type"});
    return std::nullopt;
  }
  if (name == "structured_outputs") {
    return read_structured_outputs(field);
  }
  if (name == "json_schema" || name == "choices") {
    return Answer{name == "choices" ? Kind::choices : Kind::schema, name, field};
  }
  if (name == "grammar" && field.string().empty()) {
    return std::nullopt;  // llama.cpp's clients send an empty one for none.
  }
  return Answer{name == "regex" ? Kind::regex : Kind::gbnf, name, field};
}

}  // namespace

std::optional<Answer> read_answer(const Field& request, IgnoredFields& ignored) {
  std::optional<Answer> found;
  for (const std::string_view key : kAnswerFields) {
    const Field field = request.member(key);
    std::optional<Answer> answer = field.given() ? read_field(field, ignored) : std::nullopt;
    if (answer && found) {
      field.fail("cannot go with " + found->field);
    }
    found = answer ? std::move(answer) : found;
  }
  return found;
}

void show_schema(const Field& request, OrderedJson& messages, IgnoredFields& ignored) {
  IgnoredFields reported_later;
  const std::optional<Answer> answer = read_answer(request, reported_later);
  if (!answer || !answer->has_schema()) {
    return;
  }
  const Field shows = request.member("show_schema");
  const auto last = std::find_if(messages.rbegin(), messages.rend(),
                                 [](const OrderedJson& each) { return each["role"] == "user"; });
  if (!shows.boolean(true) || last == messages.rend()) {
    const char* cause = shows.boolean(true) ? "no message is the user's" : "show_schema is false";
    if (!answer->description.empty()) {
      ignored.add(request.member("response_format").member("json_schema").member("description"),
                  cause);
    } else if (shows.value() == true) {
      ignored.add(shows, cause);
    }
    return;
  }
  const OrderedJson& schema = answer->value.value();
  const std::string text = schema.is_string()
                               ? schema.get<std::string>()
                               : schema.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
  // It goes first, so that requests with one schema and many texts share its cache.
  (*last)["content"].get_ref<std::string&>().insert(
      0, fmt::format("Answer in JSON that matches this schema:\n{}{}{}\n\n", text,
                     answer->description.empty() ? "" : "\n", answer->description));
}

}  // namespace nextok::chat
