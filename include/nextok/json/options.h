#pragma once

// Reads and writes any OptionSet as a JSON object, through the tables of its parts.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "nextok/decode/drafter.h"
#include "nextok/decode/option_set.h"
#include "nextok/json/text.h"
#include "nextok/json/value.h"
#include "nextok/sampling/stateful_samplers.h"

namespace nextok::json {

// Both move the tree, which may be large.
JsonValue to_value(OrderedJson tree);
OrderedJson to_tree(JsonValue value);

// What a value is called and what it may be.
struct Rule {
  std::string_view name;
  std::string_view valid;  // To follow "must be".
  SettingRange range = {};
};

// Throws SettingError with the rule's name and the value.
[[noreturn]] void refuse(const Rule& rule, const Json& value);

// One for each type that an option can have. Each replaces `out`, or calls refuse().
void read(const Json& value, const Rule& rule, bool& out);
void read(const Json& value, const Rule& rule, double& out);
void read(const Json& value, const Rule& rule, std::int64_t& out);
void read(const Json& value, const Rule& rule, std::size_t& out);
void read(const Json& value, const Rule& rule, std::string& out);
void read(const Json& value, const Rule& rule, std::optional<int>& out);
void read(const Json& value, const Rule& rule, std::optional<std::uint64_t>& out);
void read(const Json& value, const Rule& rule, std::optional<std::string>& out);
void read(const Json& value, const Rule& rule, std::vector<std::string>& out);
void read(const Json& value, const Rule& rule, std::vector<Token>& out);
void read(const Json& value, const Rule& rule, std::vector<TokenBias>& out);
void read(const Json& value, const Rule& rule, Draw& out);
void read(const Json& value, const Rule& rule, DraftMode& out);
void read(const Json& value, const Rule& rule, LogprobLevel& out);

// An option's value, in a form that read() takes.
template <class Value>
OrderedJson write_option(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return to_string(value);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? OrderedJson(*value) : OrderedJson();
  } else if constexpr (std::is_same_v<Value, std::vector<TokenBias>>) {
    OrderedJson::object_t biases;
    for (const auto& [token, bias] : value) {
      biases.emplace_back(std::to_string(token), bias);  // A lookup would take linear time.
    }
    return biases;
  } else {
    return value;
  }
}

inline OrderedJson write_option(JsonValue value) { return to_tree(std::move(value)); }

// The member of an object, unless it is absent or null: both mean "not given".
template <class Object>
auto* given(Object& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

// Throws SettingError unless the value leaves that sampler off.
void check_is_off(const StatefulKey& key, const Json& value);

[[noreturn]] void refuse_spellings(std::string_view name, const Json& by_name,
                                   std::string_view alias, const Json& by_alias);

// The value of an option that may be given by its name, by its alias, or by both alike.
template <class Value, class Find>
std::optional<Value> read_option(const Find& find, const auto& setting) {
  const auto* by_name = find(setting.name);
  const auto* by_alias = setting.alias.empty() ? nullptr : find(setting.alias);
  std::optional<Value> value;
  if (by_name != nullptr) {
    read(*by_name, {setting.name, setting.valid, setting.range}, value.emplace());
  }
  if (by_alias != nullptr) {
    Value aliased{};
    read(*by_alias, {setting.alias, setting.valid, setting.range}, aliased);
    if (value && *value != aliased) {
      refuse_spellings(setting.name, *by_name, setting.alias, *by_alias);
    }
    value.emplace(std::move(aliased));
  }
  return value;
}

// Reads the options of one part. find(name) points to a field's value, or is null if it is not
// given. The tree of a JsonValue is moved out of its field. Throws SettingError.
template <class Part, class Find, class Set>
void read_part(const Find& find, Set& options, Source source = Source::request) {
  if constexpr (std::is_same_v<Part, SamplingSettings>) {
    for (const StatefulKey& key : kStatefulKeys) {
      if (const auto* value = find(key.name)) {
        check_is_off(key, *value);
        if (key.only_tunes) {
          options.warn(key.warning());
        }
      }
    }
  }
  for_each_option_of<Part>([&]<class Value>(const auto& setting, Value Part::* field) {
    if constexpr (std::is_same_v<Value, JsonValue>) {
      if (auto* tree = find(setting.name)) {
        options.set(field, to_value(std::exchange(*tree, true)), source);
      }
    } else if (std::optional<Value> value = read_option<Value>(find, setting)) {
      options.set(field, std::move(*value), source);
    }
  });
}

// Reads every part from one object, and leaves its other keys alone.
template <class Object, class... Parts>
void read_options(Object& object, OptionSet<Parts...>& options, Source source = Source::request) {
  const auto find = [&](std::string_view name) { return given(object, name); };
  (read_part<Parts>(find, options, source), ...);
}

// Throws InputError unless `object`, which is called `what`, is an object whose keys are all
// options of `Set` or `other_keys`.
template <class Set, class Object>
void check_keys(const Object& object, std::string_view what,
                std::initializer_list<std::string_view> other_keys = {}) {
  if (!object.is_object()) {
    refuse({what, "a JSON object"}, object);
  }
  for (const auto& member : object.items()) {
    const std::string& key = member.key();
    const bool is_stateful = Set::template kHas<SamplingSettings> && find_stateful(key) != nullptr;
    if (!Set::knows(key) && !is_stateful && std::ranges::count(other_keys, key) == 0) {
      throw SettingError(key, "unknown key " + excerpt(key));
    }
  }
}

// An object of the options that were given, in the order of the tables.
template <class Set>
OrderedJson write_given(const Set& options) {
  OrderedJson object = OrderedJson::object();
  Set::for_each_option([&](const auto& setting, auto field) {
    if (options.is_given(setting.name)) {
      object[setting.name] = write_option(options.get(field));
    }
  });
  return object;
}

std::string_view source_name(Source source);

// The sampling and reply settings, as in {"top_p": {"value": 0.9, "source": "model"}, ...}
template <class Set>
Json report(const Set& options) {
  Json object = Json::object();
  ReplySettings::for_each_option([&](const auto& setting, auto field) {
    Json& entry = object[setting.name];
    entry["value"] = Json(write_option(options.get(field)));
    entry["source"] = source_name(options.source(setting.name));
  });
  return object;
}

}  // namespace nextok::json
