#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "json/settings.h"
#include "json/values.h"
#include "nextok/error.h"
#include "nextok/setting.h"

// Reads and writes any settings struct through its table of Setting.
namespace nextok::json {

template <class Field>
using Table = std::span<const Setting<Field>>;

template <class Field>
bool has_key(Table<Field> table, std::string_view key) {
  return !key.empty() && std::ranges::any_of(table, [&](const Setting<Field>& setting) {
    return key == setting.name || key == setting.alias;
  });
}

// Reads one setting, by either spelling. False if the object does not give it.
template <class Field, class Value>
bool read_setting(const Setting<Field>& setting, const Json& object, Value& out) {
  const Json* by_name = given(object, setting.name);
  const Json* by_alias = setting.alias.empty() ? nullptr : given(object, setting.alias);
  if (by_name != nullptr) {
    read(*by_name, {setting.name, setting.valid, setting.range}, out);
  }
  if (by_alias != nullptr) {
    Value value{};
    read(*by_alias, {setting.alias, setting.valid, setting.range}, value);
    if (by_name != nullptr && value != out) {
      throw SettingError(std::string(setting.name) + " is " + excerpt(*by_name) + ", but " +
                         std::string(setting.alias) + ", its other spelling, is " +
                         excerpt(*by_alias));
    }
    out = std::move(value);
  }
  return by_name != nullptr || by_alias != nullptr;
}

// Takes each setting from the first layer that gives it. Keys outside the table are left alone.
template <class Field, class Settings>
void read_table(Table<Field> table, const Layers& layers, Settings& settings, Sources& sources) {
  for (const Setting<Field>& setting : table) {
    Source& source = sources[setting.name] = Source::fallback;
    for (const auto& [layer, object] :
         {std::pair(Source::request, layers.request), std::pair(Source::server, layers.server),
          std::pair(Source::model, layers.model)}) {
      const auto read_field = [&, from = object](auto field) {
        return read_setting(setting, *from, settings.*field);
      };
      if (object != nullptr && std::visit(read_field, setting.field)) {
        source = layer;
        break;
      }
    }
  }
}

// An object of every setting's value, which read_table() reads back.
template <class Field, class Settings>
Json write_table(Table<Field> table, const Settings& settings) {
  Json object = Json::object();
  const auto write_field = [&](auto field) { return write(settings.*field); };
  for (const Setting<Field>& setting : table) {
    object[setting.name] = std::visit(write_field, setting.field);
  }
  return object;
}

}  // namespace nextok::json
