#include "json/values.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "nextok/error.h"

namespace nextok::json {
namespace {

[[noreturn]] void refuse(const Rule& rule, const Json& value) {
  throw SettingError(fmt::format("{} must be {}, not {}", rule.name, rule.valid, excerpt(value)));
}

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
        fmt::format("{} has {}, which is not a token id", rule.name, excerpt(value)));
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
    throw SettingError(fmt::format("{} for token {} must be from {} to {} or false, not {}",
                                   rule.name, token, kBanBias, -kBanBias, excerpt(bias)));
  }
  return {token, bias.get<double>()};
}

template <class Enum>
Enum read_choice(const Json& value, const Rule& rule, std::initializer_list<Enum> choices) {
  for (const Enum choice : choices) {
    if (value == write(choice)) {
      return choice;
    }
  }
  refuse(rule, value);
}

}  // namespace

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

Json write(double number) { return number; }

Json write(std::int64_t number) { return number; }

Json write(bool truth) { return truth; }

Json write(const std::vector<TokenBias>& biases) {
  Json object = Json::object();
  for (const auto& [token, bias] : biases) {
    object[std::to_string(token)] = bias;
  }
  return object;
}

Json write(const std::vector<Token>& tokens) { return tokens; }

Json write(const std::optional<std::uint64_t>& seed) { return seed ? Json(*seed) : Json(); }

Json write(Draw draw) { return to_string(draw); }

Json write(LogprobLevel level) { return to_string(level); }

Json write(const std::vector<std::string>& texts) { return texts; }

const Json* given(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

}  // namespace nextok::json
