#include "nextok/json/options.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "nextok/error.h"

namespace nextok {

struct json::Tree {
  static JsonValue wrap(OrderedJson tree) {
    JsonValue value;
    value.tree_ = std::make_unique<Tree>(Tree{std::move(tree)});
    return value;
  }

  static OrderedJson unwrap(JsonValue value) {
    return value.tree_ ? std::move(value.tree_->root) : OrderedJson();
  }

  OrderedJson root;
};

JsonValue::JsonValue() = default;
JsonValue::JsonValue(const JsonValue& other)
    : tree_(other.tree_ ? std::make_unique<json::Tree>(*other.tree_) : nullptr) {}
JsonValue::JsonValue(JsonValue&& other) noexcept = default;
JsonValue& JsonValue::operator=(JsonValue&& other) noexcept = default;
JsonValue::~JsonValue() = default;

JsonValue& JsonValue::operator=(const JsonValue& other) {
  JsonValue copy(other);
  tree_.swap(copy.tree_);
  return *this;
}

JsonValue JsonValue::parse(std::string_view text, std::string_view field) {
  try {
    return json::to_value(json::parse_ordered(text));
  } catch (const InputError& error) {
    throw InputError(field, fmt::format("{}: {}", field, error.what()));
  }
}

}  // namespace nextok

namespace nextok::json {
namespace {

// 40.0 counts, since some clients have only one type of number, but only while it is exact.
std::optional<std::int64_t> as_integer(const Json& value) {
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (std::abs(number) < 0x1p53 && number == std::floor(number)) {
      return static_cast<std::int64_t>(number);
    }
  } else if (value.is_number_unsigned() ? std::in_range<std::int64_t>(value.get<std::uint64_t>())
                                        : value.is_number()) {
    return value.get<std::int64_t>();
  }
  return std::nullopt;
}

Token read_token(const Json& value, const Rule& rule) {
  const auto id = as_integer(value);
  if (!id || *id < 0 || *id > std::numeric_limits<Token>::max()) {
    throw SettingError(
        rule.name, fmt::format("{} has {}, which is not a token id", rule.name, excerpt(value)));
  }
  return static_cast<Token>(*id);
}

// An object's keys are strings, so an id is one too; anything else stays as it is, to be refused.
Json key_as_id(const std::string& key) {
  std::int64_t id = 0;
  const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
  return error == std::errc() && end == key.data() + key.size() ? Json(id) : Json(key);
}

TokenBias read_bias(const Json& id, const Json& bias, const Rule& rule) {
  const Token token = read_token(id.is_string() ? key_as_id(id.get<std::string>()) : id, rule);
  if (bias.is_boolean() && !bias.get<bool>()) {
    return {token, kBanBias};
  }
  if (!bias.is_number() || std::abs(bias.get<double>()) > -kBanBias) {
    throw SettingError(
        rule.name, fmt::format("{} for token {} must be from {} to {} or false, not {}", rule.name,
                               token, kBanBias, -kBanBias, excerpt(bias)));
  }
  return {token, bias.get<double>()};
}

template <class Enum>
Enum read_choice(const Json& value, const Rule& rule, std::initializer_list<Enum> choices) {
  for (const Enum choice : choices) {
    if (value == to_string(choice)) {
      return choice;
    }
  }
  refuse(rule, value);
}

}  // namespace

JsonValue to_value(OrderedJson tree) { return Tree::wrap(std::move(tree)); }

OrderedJson to_tree(JsonValue value) { return Tree::unwrap(std::move(value)); }

void refuse(const Rule& rule, const Json& value) {
  throw SettingError(rule.name,
                     fmt::format("{} must be {}, not {}", rule.name, rule.valid, excerpt(value)));
}

void read(const Json& value, const Rule& rule, double& out) {
  if (!value.is_number() || !rule.range.contains(value.get<double>())) {
    refuse(rule, value);
  }
  out = value.get<double>();
}

void read(const Json& value, const Rule& rule, std::int64_t& out) {
  const auto number = as_integer(value);
  if (!number || !rule.range.contains(static_cast<double>(*number))) {
    refuse(rule, value);
  }
  out = *number;
}

void read(const Json& value, const Rule& rule, std::size_t& out) {
  std::int64_t number = 0;
  read(value, rule, number);
  if (number < 0) {
    refuse(rule, value);
  }
  out = static_cast<std::size_t>(number);
}

void read(const Json& value, const Rule& rule, std::optional<int>& out) {
  std::int64_t number = 0;
  read(value, rule, number);
  if (!std::in_range<int>(number)) {
    refuse(rule, value);
  }
  out = static_cast<int>(number);
}

void read(const Json& value, const Rule& rule, std::string& out) {
  if (!value.is_string()) {
    refuse(rule, value);
  }
  out = value.get<std::string>();
}

void read(const Json& value, const Rule& rule, std::optional<std::string>& out) {
  read(value, rule, out.emplace());
}

void read(const Json& value, const Rule& rule, bool& out) {
  if (!value.is_boolean()) {
    refuse(rule, value);
  }
  out = value.get<bool>();
}

void read(const Json& value, const Rule& rule, std::vector<TokenBias>& out) {
  out.clear();
  if (value.is_object()) {
    for (const auto& member : value.items()) {
      out.push_back(read_bias(member.key(), member.value(), rule));
    }
    return;
  }
  const Rule shape{rule.name, "an object from ids to biases, or a list of [id, bias] pairs"};
  if (!value.is_array()) {
    refuse(shape, value);
  }
  for (const Json& pair : value) {
    if (!pair.is_array() || pair.size() != 2) {
      refuse(shape, value);
    }
    out.push_back(read_bias(pair[0], pair[1], rule));
  }
}

void read(const Json& value, const Rule& rule, std::vector<Token>& out) {
  if (!value.is_array()) {
    refuse({rule.name, "a list of token ids"}, value);
  }
  out.clear();
  for (const Json& id : value) {
    out.push_back(read_token(id, rule));
  }
}

void read(const Json& value, const Rule& rule, std::optional<std::uint64_t>& out) {
  if (value.is_number_unsigned()) {
    out = value.get<std::uint64_t>();
  } else if (const auto number = as_integer(value)) {
    out = static_cast<std::uint64_t>(*number);
  } else {
    refuse(rule, value);
  }
}

void read(const Json& value, const Rule& rule, Draw& out) {
  out = read_choice(value, rule, {Draw::cdf, Draw::gumbel});
}

void read(const Json& value, const Rule& rule, DraftMode& out) {
  out = read_choice(value, rule, {DraftMode::match, DraftMode::coupled, DraftMode::rejection});
}

void read(const Json& value, const Rule& rule, LogprobLevel& out) {
  out = read_choice(value, rule, {LogprobLevel::off, LogprobLevel::summary, LogprobLevel::tokens});
}

void read(const Json& value, const Rule& rule, std::vector<std::string>& out) {
  out.clear();
  const std::span<const Json> texts =
      value.is_array() ? std::span(value.get_ref<const Json::array_t&>()) : std::span(&value, 1);
  for (const Json& text : texts) {
    if (!text.is_string()) {
      refuse(rule, value);
    }
    out.push_back(text.get<std::string>());
  }
}

void check_is_off(const StatefulKey& key, const Json& value) {
  key.check(value.is_number() ? value.get<double>() : std::nan(""), excerpt(value));
}

void refuse_spellings(std::string_view name, const Json& by_name, std::string_view alias,
                      const Json& by_alias) {
  throw SettingError(name, fmt::format("{} is {}, but {}, its other spelling, is {}", name,
                                       excerpt(by_name), alias, excerpt(by_alias)));
}

std::string_view source_name(Source source) {
  constexpr std::array<std::string_view, 4> kNames{"request", "server", "model", "default"};
  return kNames.at(static_cast<std::size_t>(source));
}

}  // namespace nextok::json
