#include "cli/flags/option_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <regex>

#include "cli/files/text_input.h"
#include "nextok/error.h"

namespace nextok::cli {
namespace {

using Json = json::OrderedJson;

// As in 512M, 1.5G or 2GiB. Every unit is a power of 1,024.
std::uint64_t parse_size(const OptionFlag& flag, const std::string& text) {
  static const std::regex kSize(R"((\d{1,15}(?:\.\d{1,15})?) ?(?:([kmgt])i?)?b?)",
                                std::regex::icase);
  if (std::smatch match; text.size() < 64 && std::regex_match(text, match, kSize)) {
    const std::size_t power =
        match[2].matched ? std::string_view("kKmMgGtT").find(*match[2].first) / 2 + 1 : 0;
    if (const double bytes = std::ldexp(std::stod(match[1]), 10 * static_cast<int>(power));
        bytes <= 0x1p60) {
      return static_cast<std::uint64_t>(bytes);
    }
  }
  throw InputError(
      fmt::format("{} must be a size such as 512M or 4G, not {:?}", flag.name(), text));
}

// A text, or JSON, from the command line or from the file that it names.
Json to_document(const OptionFlag& flag, const std::string& value) {
  std::string role = flag.key;
  std::ranges::replace(role, '_', ' ');
  const bool is_file = names_file(flag, value);
  std::string text = is_file ? read_text(value, role) : value;
  check_utf8(text, is_file ? "the " + role : flag.name());
  // A bare word, as in --tool-choice required, needs no quotes.
  if (flag.form == FlagForm::text ||
      (!is_file && text.find_first_of("{[\"") == std::string::npos)) {
    return text;
  }
  Json tree = json::to_tree(JsonValue::parse(text, flag.name()));
  if (tree.is_null()) {
    throw InputError(fmt::format("{} must not be null", flag.name()));
  }
  return tree;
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

Json to_item(const OptionFlag& flag, const std::string& text) {
  if (flag.form == FlagForm::texts) {
    return text;
  }
  if (flag.form == FlagForm::text || flag.form == FlagForm::json) {
    return to_document(flag, text);
  }
  if (flag.value_name == "SIZE") {
    return parse_size(flag, text);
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

std::string OptionFlag::name() const {
  std::string flag = "--" + key;
  std::ranges::replace(flag, '_', '-');
  return flag;
}

void describe_default(OptionFlag& flag, const json::Rule& rule, const Json& value) {
  const bool is_real_number = value.is_number() && rule.range.contains(value.get<double>());
  const bool is_word = value.is_string() && !value.get<std::string_view>().empty();
  if (flag.value_name != "SIZE" && (is_real_number || is_word)) {
    flag.help += fmt::format(" [{}; default {}]", rule.valid, value.dump());
  } else if (value == true) {
    flag.help += fmt::format(" [on, unless {}=false]", flag.name());
  }
}

Json to_fields(const GivenFlags& flags, std::optional<std::size_t> logprobs) {
  Json request = Json::object();
  for (const auto& [flag, values] : flags) {
    Json items = Json::array();
    for (const std::string& text : values) {
      items.push_back(to_item(flag, text));
    }
    const bool is_list =
        flag.form == FlagForm::list || flag.form == FlagForm::pairs || flag.form == FlagForm::texts;
    const auto clash = std::adjacent_find(items.begin(), items.end(), std::not_equal_to<>());
    if (!is_list && clash != items.end()) {
      throw SettingError(fmt::format("{} is given twice, as {} and {}", flag.key,
                                     json::excerpt(clash[0]), json::excerpt(clash[1])));
    }
    request[flag.key] = is_list ? items : items.front();
  }
  if (logprobs) {
    if (request.contains("logprob_level") || request.contains("top_logprobs")) {
      throw InputError("--logprobs sets --logprob-level and --top-logprobs; give it or them");
    }
    request["logprob_level"] = to_string(LogprobLevel::tokens);
    request["top_logprobs"] = *logprobs;
  }
  return request;
}

bool names_file(const OptionFlag& flag, const std::string& value) {
  const std::size_t start = value.find_first_not_of(" \t\r\n");
  const bool is_json = flag.form == FlagForm::json && start != std::string::npos &&
                       (value[start] == '{' || value[start] == '[');
  const bool is_grammar = flag.key == "grammar" && value.find("::=") != std::string::npos;
  std::error_code absent;
  return flag.value_name == "FILE" &&
         ((!is_json && !is_grammar) || std::filesystem::exists(value, absent));
}

const GivenFlag* find_flag(const GivenFlags& flags, std::string_view key) {
  const auto found = std::ranges::find(
      flags, key, [](const GivenFlag& given) -> std::string_view { return given.flag.key; });
  return found == flags.end() ? nullptr : &*found;
}

}  // namespace nextok::cli
