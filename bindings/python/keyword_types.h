#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "bindings/python/values.h"
#include "nextok/decode/drafter.h"
#include "nextok/decode/settings.h"
#include "nextok/sampling/settings.h"

namespace nextok::python {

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

template <std::integral Integer>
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

template <class Value>
struct Keyword<std::optional<Value>> {
  static std::string annotation() { return Keyword<Value>::annotation(); }
  static nb::object write(const std::optional<Value>& value) {
    return value ? Keyword<Value>::write(*value) : nb::none();
  }
  static std::optional<std::optional<Value>> read(nb::handle value) {
    std::optional<Value> inner = Keyword<Value>::read(value);
    return inner ? std::make_optional<std::optional<Value>>(std::move(inner)) : std::nullopt;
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
    for (const Enum choice : choices_of(Enum{})) {
      if (nb::isinstance<nb::str>(value) && value.equal(write(choice))) {
        return choice;
      }
    }
    return std::nullopt;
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

}  // namespace nextok::python
