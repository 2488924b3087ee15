#include "cli/flags/setting_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <type_traits>

#include "json/table.h"
#include "nextok/error.h"

namespace nextok::cli {
namespace {

using json::Json;

template <class Value, class Settings>
SettingFlag flag_for(Value Settings::* /*field*/) {
  if constexpr (std::is_same_v<Value, bool>) {
    return {.form = FlagForm::toggle};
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

template <class Settings, class Field>
std::vector<SettingFlag> flags_of(json::Table<Field> table) {
  std::vector<SettingFlag> flags;
  const Json defaults = json::write_table(table, Settings{});
  for (const Setting<Field>& setting : table) {
    SettingFlag flag = std::visit([](auto field) { return flag_for(field); }, setting.field);
    flag.key = setting.name;
    flag.help = setting.help;
    if (const Json& value = defaults.at(flag.key); value.is_number() || value.is_string()) {
      flag.help += fmt::format(" [{}; default {}]", setting.valid, json::dump(value));
    }
    flags.push_back(flag);
    if (!setting.alias.empty()) {
      flag.help = "The same as " + flag.name();
      flag.key = setting.alias;
      flags.push_back(flag);
    }
  }
  return flags;
}

// A number or a truth value where the text spells one. Other text stays a string, which a setting
// that wants a number then refuses by name.
Json to_value(const std::string& text) {
  if (text == "true" || text == "false") {
    return text == "true";
  }
  if (text.empty() || text.find_first_not_of("0123456789+-.eE") != std::string::npos) {
    return text;
  }
  char* end = nullptr;
  errno = 0;
  const Json whole = text.starts_with('-') ? Json(std::strtoll(text.c_str(), &end, 10))
                                           : Json(std::strtoull(text.c_str(), &end, 10));
  if (*end == '\0') {
    return errno == 0 ? whole : Json(text);
  }
  const double real = std::strtod(text.c_str(), &end);
  return *end == '\0' && std::isfinite(real) ? Json(real) : Json(text);
}

Json to_item(const SettingFlag& flag, const std::string& text) {
  if (flag.form == FlagForm::texts) {
    return text;
  }
  if (flag.form != FlagForm::pairs) {
    return to_value(text);
  }
  const std::size_t sign = text.find('=');
  if (sign == std::string::npos) {
    throw SettingError(
        fmt::format("{} must be {}, not {}", flag.key, flag.value_name, json::excerpt(text)));
  }
  return Json::array({to_value(text.substr(0, sign)), to_value(text.substr(sign + 1))});
}

}  // namespace

std::string SettingFlag::name() const {
  std::string flag = "--" + key;
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::vector<SettingFlag> sampling_flags() {
  return flags_of<SamplingSettings>(sampling_settings());
}

std::vector<SettingFlag> decode_flags() { return flags_of<DecodeSettings>(decode_settings()); }

Json to_request(const std::vector<GivenFlag>& flags) {
  Json request = Json::object();
  for (const auto& [flag, values] : flags) {
    Json items = Json::array();
    for (const std::string& text : values) {
      items.push_back(to_item(flag, text));
    }
    const bool is_list = flag.form != FlagForm::single && flag.form != FlagForm::toggle;
    const auto clash = std::adjacent_find(items.begin(), items.end(), std::not_equal_to<>());
    if (!is_list && clash != items.end()) {
      throw SettingError(fmt::format("{} is given twice, as {} and {}", flag.key,
                                     json::excerpt(clash[0]), json::excerpt(clash[1])));
    }
    request[flag.key] = is_list ? items : items.front();
  }
  return request;
}

Json to_request(const std::vector<GivenFlag>& flags, std::optional<std::size_t> logprobs) {
  Json request = to_request(flags);
  if (logprobs) {
    if (request.contains("logprob_level") || request.contains("top_logprobs")) {
      throw InputError("--logprobs sets --logprob-level and --top-logprobs; give it or them");
    }
    request["logprob_level"] = to_string(LogprobLevel::tokens);
    request["top_logprobs"] = *logprobs;
  }
  return request;
}

}  // namespace nextok::cli
