#pragma once

#include <array>
#include <charconv>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "nextok/error.h"
#include "nextok/setting.h"
#include "nextok/token.h"

namespace nextok::base {

// The shortest text that reads back as the same number.
template <class Number>
std::string number_text(Number value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

// Throws SettingError for the first numeric setting that is outside its range.
template <class Settings, class Field>
void check_ranges(const Settings& settings, std::span<const Setting<Field>> table) {
  for (const Setting<Field>& setting : table) {
    const auto check = [&]<class Value>(Value Settings::* field) {
      if constexpr (std::is_arithmetic_v<Value> && !std::is_same_v<Value, bool>) {
        if (!setting.range.contains(static_cast<double>(settings.*field))) {
          throw SettingError(setting.name, std::string(setting.name) + " must be " +
                                               std::string(setting.valid) + ", not " +
                                               number_text(settings.*field));
        }
      }
    };
    std::visit(check, setting.field);
  }
}

inline void check_not_negative(std::string_view setting, std::span<const Token> ids) {
  for (const Token id : ids) {
    if (id < 0) {
      throw SettingError(setting, std::string(setting) + " has the id " + std::to_string(id) +
                                      ", and ids start at 0");
    }
  }
}

inline void check_id(std::string_view setting, Token id, std::size_t vocabulary) {
  if (std::cmp_greater_equal(id, vocabulary)) {
    throw SettingError(setting, std::string(setting) + " has the id " + std::to_string(id) +
                                    ", outside the vocabulary of " + std::to_string(vocabulary) +
                                    " tokens");
  }
}

// The same for a token that is input, not a setting. The message calls it `name`.
inline void check_token(Token token, std::size_t vocabulary, std::string_view field = {},
                        std::string_view name = "token") {
  if (token < 0 || std::cmp_greater_equal(token, vocabulary)) {
    throw InputError(field, std::string(name) + " " + std::to_string(token) +
                                " is outside the vocabulary of " + std::to_string(vocabulary));
  }
}

}  // namespace nextok::base
