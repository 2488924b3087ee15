#include "bindings/python/keywords.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>
#include <variant>

#include "base/stateful_samplers.h"

namespace nextok::python {
namespace {

// How each type of setting is read, written and annotated. read() gives nothing for a value of
// another type; ranges are left to validate().
template <class Value>
struct Keyword;

template <>
struct Keyword<bool> {
  static std::string annotation() { return "bool"; }
  static nb::object write(bool value) { return nb::bool_(value); }
  static std::optional<bool> read(nb::handle value) {
    return nb::isinstance<nb::bool_>(value) ? std::optional(value.is(Py_True)) : std::nullopt;
  }
};

template <>
struct Keyword<double> {
  static std::string annotation() { return "float"; }
  static nb::object write(double value) { return nb::float_(value); }
  static std::optional<double> read(nb::handle value) {
    double number = 0;
    const bool is_number = !nb::isinstance<nb::bool_>(value) && nb::try_cast(value, number);
    return is_number ? std::optional(number) : std::nullopt;
  }
};

template <std::signed_integral Integer>
struct Keyword<Integer> {
  static std::string annotation() { return "int"; }
  static nb::object write(Integer value) { return nb::int_(value); }
  static std::optional<Integer> read(nb::handle value) {
    const std::optional<std::int64_t> number = as_integer(value);
    return number && std::in_range<Integer>(*number) ? std::optional(static_cast<Integer>(*number))
                                                     : std::nullopt;
  }
};

template <>
struct Keyword<std::string> {
  static std::string annotation() { return "str"; }
  static nb::object write(const std::string& value) { return to_str(value); }
  static std::optional<std::string> read(nb::handle value) {
    try {
      return read_text(value, "");
    } catch (const InputError&) {
      return std::nullopt;
    }
  }
};

using Seed = std::optional<std::uint64_t>;

template <>
struct Keyword<Seed> {
  static std::string annotation() { return "int"; }
  static nb::object write(Seed value) { return value ? nb::cast(*value) : nb::none(); }
  static std::optional<Seed> read(nb::handle value) {
    if (const std::optional<std::int64_t> number = as_integer(value)) {
      return Seed(static_cast<std::uint64_t>(*number));
    }
    std::uint64_t large = 0;
    if (PyIndex_Check(value.ptr()) != 0 && nb::try_cast(value, large) && large > INT64_MAX) {
      return Seed(large);
    }
    return std::nullopt;
  }
};

constexpr auto choices_of(Draw /*type*/) { return std::array{Draw::cdf, Draw::gumbel}; }

constexpr auto choices_of(LogprobLevel /*type*/) {
  return std::array{LogprobLevel::off, LogprobLevel::summary, LogprobLevel::tokens};
}

constexpr auto choices_of(DraftMode /*type*/) {
  return std::array{DraftMode::match, DraftMode::coupled, DraftMode::rejection};
}

template <class Enum>
  requires std::is_enum_v<Enum>
struct Keyword<Enum> {
  static std::string annotation() {
    std::string names;
    for (const Enum choice : choices_of(Enum{})) {
      names += (names.empty() ? "\"" : ", \"") + std::string(to_string(choice)) + '"';
    }
    return "Literal[" + names + "]";
  }
  static nb::object write(Enum value) { return to_str(to_string(value)); }
  static std::optional<Enum> read(nb::handle value) {
    return as_choice<Enum>(value, choices_of(Enum{}));
  }
};

template <class Item>
struct Keyword<std::vector<Item>> {
  static std::string annotation() { return "Iterable[" + Keyword<Item>::annotation() + "]"; }
  static nb::object write(const std::vector<Item>& items) {
    return to_list(items, Keyword<Item>::write);
  }
  static std::optional<std::vector<Item>> read(nb::handle value) {
    // One string stands for a list of one.
    const std::optional<nb::list> list =
        nb::isinstance<nb::str>(value) ? as_list(nb::make_tuple(value)) : as_list(value);
    if (!list) {
      return std::nullopt;
    }
    std::vector<Item> items;
    for (const nb::handle each : *list) {
      std::optional<Item> item = Keyword<Item>::read(each);
      if (!item) {
        return std::nullopt;
      }
      items.push_back(std::move(*item));
    }
    return items;
  }
};

template <>
struct Keyword<std::vector<TokenBias>> {
  static std::string annotation() { return "Mapping[int, float] | Iterable[tuple[int, float]]"; }
  static nb::object write(const std::vector<TokenBias>& biases) {
    nb::dict dict;
    for (const TokenBias& each : biases) {
      dict[nb::int_(each.token)] = each.bias;
    }
    return dict;
  }
  static std::optional<std::vector<TokenBias>> read(nb::handle value) {
    const std::optional<nb::list> pairs =
        as_list(nb::hasattr(value, "items") ? value.attr("items")() : nb::borrow(value));
    if (!pairs) {
      return std::nullopt;
    }
    std::vector<TokenBias> biases;
    for (const nb::handle each : *pairs) {
      const std::optional<nb::list> pair = as_list(each);
      if (!pair || pair->size() != 2) {
        return std::nullopt;
      }
      const nb::object id = (*pair)[0];
      const nb::object given = (*pair)[1];
      const std::optional<Token> token = Keyword<Token>::read(id);
      const std::optional<double> bias =
          given.is(Py_False) ? kBanBias : Keyword<double>::read(given);
      if (!token || !bias) {
        return std::nullopt;
      }
      biases.push_back({*token, *bias});
    }
    return biases;
  }
};

template <class Field>
using Table = std::span<const Setting<Field>>;

// None if it is not given.
nb::object keyword(const nb::dict& keywords, std::string_view name) {
  return keywords.attr("get")(to_str(name));
}

template <class Field>
bool is_known(Table<Field> table, std::string_view name) {
  return !name.empty() && std::ranges::any_of(table, [&](const Setting<Field>& setting) {
    return name == setting.name || name == setting.alias;
  });
}

template <class Field, class Value>
void read_setting(const nb::dict& keywords, const Setting<Field>& setting, Value& out) {
  bool is_set = false;
  for (const std::string_view name : {setting.name, setting.alias}) {
    const nb::object given = keyword(keywords, name);
    if (given.is_none()) {
      continue;
    }
    std::optional<Value> value = Keyword<Value>::read(given);
    if (!value) {
      throw SettingError(must_be(name, setting.valid, given));
    }
    if (std::exchange(is_set, true) && *value != out) {
      throw SettingError(std::string(setting.name) + " is " + shown(Keyword<Value>::write(out)) +
                         ", but " + std::string(name) + ", its other spelling, is " + shown(given));
    }
    out = std::move(*value);
  }
}

template <class Field, class Settings>
void read_table(const nb::dict& keywords, Table<Field> table, Settings& settings) {
  for (const Setting<Field>& setting : table) {
    std::visit([&](auto field) { read_setting(keywords, setting, settings.*field); },
               setting.field);
  }
  validate(settings);
}

template <class Field, class Settings>
void write_table(nb::dict& keywords, Table<Field> table, const Settings& settings) {
  const auto write = [&]<class Value>(Value Settings::* field) {
    return Keyword<Value>::write(settings.*field);
  };
  for (const Setting<Field>& setting : table) {
    keywords[to_str(setting.name)] = std::visit(write, setting.field);
  }
}

template <class Field>
nb::object describe_table(Table<Field> table) {
  const auto annotation = []<class Value, class Settings>(Value Settings::* /*field*/) {
    return Keyword<Value>::annotation();
  };
  return to_list(table, [&](const Setting<Field>& setting) {
    return nb::make_tuple(to_str(setting.name), to_str(setting.alias),
                          to_str(std::visit(annotation, setting.field)), to_str(setting.help));
  });
}

}  // namespace

std::vector<std::string> read_keywords(const nb::dict& keywords, SamplingSettings& sampling,
                                       DecodeSettings* decoding) {
  std::vector<std::string> warnings;
  for (const auto& [key, value] : keywords) {
    const std::string name = read_text(key, "a keyword");
    if (const base::StatefulKey* stateful = base::find_stateful(name)) {
      if (!value.is_none()) {
        stateful->check(Keyword<double>::read(value).value_or(std::nan("")), shown(value));
        if (stateful->only_tunes) {
          warnings.push_back(stateful->warning());
        }
      }
      continue;
    }
    if (is_known(sampling_settings(), name)) {
      continue;
    }
    if (!is_known(decode_settings(), name)) {
      throw SettingError("unknown setting " + shown(key));
    }
    if (decoding == nullptr) {
      throw SettingError(name + " is a setting of a whole reply, and not of one pick");
    }
  }
  read_table(keywords, sampling_settings(), sampling);
  if (decoding != nullptr) {
    read_table(keywords, decode_settings(), *decoding);
  }
  for (const std::string_view name : idle_settings(sampling)) {
    if (!keyword(keywords, name).is_none()) {
      warnings.push_back(std::string(name) + " has no effect with the other settings as they are" +
                         (sampling.temperature == 0 ? ", and the temperature is 0" : ""));
    }
  }
  return warnings;
}

nb::dict write_keywords(const SamplingSettings& sampling, const DecodeSettings* decoding) {
  nb::dict keywords;
  write_table(keywords, sampling_settings(), sampling);
  if (decoding != nullptr) {
    write_table(keywords, decode_settings(), *decoding);
  }
  return keywords;
}

nb::dict describe_settings() {
  return to_dict({{"sampling", describe_table(sampling_settings())},
                  {"decode", describe_table(decode_settings())}});
}

DraftMode read_draft_mode(nb::handle value) {
  const std::optional<DraftMode> mode = Keyword<DraftMode>::read(value);
  if (!mode) {
    throw SettingError(must_be("draft_mode", "match, coupled or rejection", value));
  }
  return *mode;
}

}  // namespace nextok::python
