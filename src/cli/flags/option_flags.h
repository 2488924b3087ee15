#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "nextok/json/options.h"

// Flags that are made from the tables of options. Their values become the fields of a JSON object,
// so that the command and the server check them with one reader, in the same words.
namespace nextok::cli {

enum class FlagForm : std::uint8_t {
  toggle,  // Alone, or with =true or =false.
  single,  // A number, or the name of a choice.
  text,
  json,
  list,   // Repeats, and each use may hold several values between commas.
  pairs,  // A list of KEY=VALUE.
  texts,  // Repeats, and each use is one text, whatever it holds.
};

struct OptionFlag {
  std::string key;
  FlagForm form = FlagForm::single;
  std::string value_name;
  std::string help;

  // top_k is --top-k.
  [[nodiscard]] std::string name() const;
};

template <class Value>
OptionFlag flag_for_type() {
  if constexpr (std::is_same_v<Value, bool>) {
    return {.form = FlagForm::toggle};
  } else if constexpr (std::is_same_v<Value, JsonValue>) {
    return {.form = FlagForm::json, .value_name = "JSON"};
  } else if constexpr (std::is_assignable_v<Value&, std::string>) {
    return {.form = FlagForm::text, .value_name = "TEXT"};
  } else if constexpr (std::is_same_v<Value, std::vector<TokenBias>>) {
    return {.form = FlagForm::pairs, .value_name = "ID=VALUE"};
  } else if constexpr (std::is_same_v<Value, std::vector<Token>>) {
    return {.form = FlagForm::list, .value_name = "ID,..."};
  } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    return {.form = FlagForm::texts, .value_name = "TEXT"};
  } else if constexpr (std::is_enum_v<Value>) {
    return {.value_name = "NAME"};
  } else {
    return {.value_name = std::is_floating_point_v<Value> ? "X" : "N"};
  }
}

// Appends the valid values and the default to a flag's help, where the default is a real value.
void describe_default(OptionFlag& flag, const json::Rule& rule, const json::OrderedJson& value);

// One flag for each spelling of each option in a struct's table.
template <class Part>
std::vector<OptionFlag> flags_of() {
  std::vector<OptionFlag> flags;
  for_each_option_of<Part>([&]<class Value>(const auto& setting, Value Part::* field) {
    OptionFlag flag = flag_for_type<Value>();
    flag.key = setting.name;
    flag.help = setting.help;
    if (!setting.value_name.empty()) {
      flag.value_name = setting.value_name;
    }
    describe_default(flag, {setting.name, setting.valid, setting.range},
                     json::write_option(Part().*field));
    flags.push_back(flag);
    if (!setting.alias.empty()) {
      flag.help = "The same as " + flag.name();
      flag.key = setting.alias;
      flags.push_back(flag);
    }
  });
  return flags;
}

// A flag that a command line gave, with its values as they were typed.
struct GivenFlag {
  OptionFlag flag;
  std::vector<std::string> values;
};

using GivenFlags = std::vector<GivenFlag>;

// It reads the files that flags name, so call it once. `logprobs` adds the two settings that
// --logprobs stands for. Throws InputError.
json::OrderedJson to_fields(const GivenFlags& flags, std::optional<std::size_t> logprobs = {});

// Whether a flag's value is the path of a file that holds the real one. JSON or a grammar may be
// given in place of its file.
bool names_file(const OptionFlag& flag, const std::string& value);

// The flag of this option, or null if it was not given.
const GivenFlag* find_flag(const GivenFlags& flags, std::string_view key);

}  // namespace nextok::cli
