#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bindings/python/keyword_types.h"
#include "nextok/decode/option_set.h"

// Any OptionSet as Python keywords, through the tables of its parts. None is "not given".
namespace nextok::python {

// Throws SettingError, unless the keyword is that of a sampler with state and leaves it off.
// Returns its warning, if it has one.
std::optional<std::string> check_other_keyword(nb::handle key, nb::handle value);

// What a keyword that has the wrong type must be instead.
template <class Value>
std::string_view valid_words(std::string_view of_table) {
  if constexpr (requires { Keyword<Value>::kValid; }) {
    return Keyword<Value>::kValid;
  }
  // Python may give a count of 0 for "the default", where the command leaves the flag out.
  return std::is_same_v<Value, std::size_t> ? "an integer, 0 or more" : of_table;
}

template <class Field, class Value>
std::optional<Value> read_keyword(const nb::dict& keywords, const Setting<Field>& setting) {
  std::optional<Value> result;
  for (const std::string_view name : {setting.name, setting.alias}) {
    const nb::object given = keywords.attr("get")(to_str(name));
    if (given.is_none()) {
      continue;
    }
    std::optional<Value> value = Keyword<Value>::read(given);
    if (!value) {
      throw SettingError(name, must_be(name, valid_words<Value>(setting.valid), given));
    }
    if constexpr (std::equality_comparable<Value>) {
      if (result && *result != *value) {
        throw SettingError(
            name, std::string(setting.name) + " is " + repr_of(Keyword<Value>::write(*result)) +
                      ", but " + std::string(name) + ", its other spelling, is " + repr_of(given));
      }
    }
    result = std::move(value);
  }
  return result;
}

// Throws SettingError for an unknown keyword or a wrong type. Ranges are left to check().
template <class Set>
Set read_keywords(const nb::dict& keywords) {
  Set options;
  for (const auto& [key, value] : keywords) {
    if (!Set::knows(read_text(key, "a keyword"))) {
      if (std::optional<std::string> warning = check_other_keyword(key, value)) {
        options.warn(std::move(*warning));
      }
    }
  }
  Set::for_each_option([&]<class Field, class Part, class Value>(const Setting<Field>& setting,
                                                                 Value Part::* field) {
    if (std::optional<Value> value = read_keyword<Field, Value>(keywords, setting)) {
      options.set(field, std::move(*value));
    }
  });
  return options;
}

// Keywords that read_keywords() reads back.
template <class... Parts>
nb::dict write_keywords(const Parts&... parts) {
  nb::dict keywords;
  const auto write_part = [&]<class Part>(const Part& part) {
    for_each_option_of<Part>([&]<class Value>(const auto& setting, Value Part::* field) {
      keywords[to_str(setting.name)] = Keyword<Value>::write(part.*field);
    });
  };
  (write_part(parts), ...);
  return keywords;
}

// A list of (name, alias, annotation, help).
template <class... Parts>
nb::object describe_options() {
  nb::list rows;
  OptionSet<Parts...>::for_each_option(
      [&]<class Part, class Value>(const auto& setting, Value Part::* /*field*/) {
        rows.append(nb::make_tuple(to_str(setting.name), to_str(setting.alias),
                                   to_str(Keyword<Value>::annotation()), to_str(setting.help)));
      });
  return rows;
}

DraftMode read_draft_mode(nb::handle value);

}  // namespace nextok::python
