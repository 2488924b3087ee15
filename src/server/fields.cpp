#include "server/fields.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/check_settings.h"
#include "json/values.h"
#include "nextok/error.h"
#include "server/limits.h"

namespace nextok::server {

Fields::Fields(std::string_view body) : body_(json::parse_ordered(body, kBodyLimits)) {
  if (!all().is_object()) {
    refuse("the body", "a JSON object", all());
  }
  // Each that is unknown gets a warning.
  if (all().size() > kMaxFields) {
    throw InputError(fmt::format("the body has {} fields, more than {}", all().size(), kMaxFields));
  }
}

const Json* Fields::take(std::string_view key) {
  mark_read(key);
  const auto value = all().find(key);
  if (value == all().end() || value->is_null()) {
    return nullptr;
  }
  return &copies_.try_emplace(std::string(key), *value).first->second;
}

std::optional<bool> Fields::flag(std::string_view key) {
  std::optional<bool> result;
  if (const Json* value = take(key)) {
    json::read(*value, {key, "true or false"}, result.emplace());
  }
  return result;
}

std::optional<std::size_t> Fields::count(std::string_view key, std::size_t least,
                                         std::size_t most) {
  const Json* value = take(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  const std::string valid = fmt::format("an integer from {} to {}", least, most);
  std::int64_t number = 0;
  json::read(*value, {key, valid, {static_cast<double>(least), static_cast<double>(most)}}, number);
  return static_cast<std::size_t>(number);
}

std::optional<std::string> Fields::text(std::string_view key) {
  const Json* value = take(key);
  if (value != nullptr && !value->is_string()) {
    refuse(key, "a string", *value);
  }
  return value == nullptr ? std::nullopt : std::optional(value->get<std::string>());
}

void Fields::drop_values() {
  copies_.clear();
  for (json::OrderedJson& value : body_) {
    if (!value.is_null()) {
      value = true;
    }
  }
}

void Fields::warn(const std::string& warning) {
  if (std::ranges::count(warnings_, warning) == 0) {
    warnings_.push_back(warning);
  }
}

void Fields::warn(std::span<const std::string> warnings) {
  std::size_t index = 0;
  for (const std::size_t most = warnings_.size() + kMaxWarnings;
       index < warnings.size() && warnings_.size() < most; ++index) {
    warn(warnings[index]);
  }
  if (index < warnings.size()) {
    warn(fmt::format("{} more warnings are left out", warnings.size() - index));
  }
}

std::vector<std::string> Fields::warnings() {
  for (const auto& member : all().items()) {
    if (!member.value().is_null() && !taken_.contains(member.key())) {
      warn(fmt::format("the field {} has no effect", json::excerpt(member.key())));
    }
  }
  return warnings_;
}

void refuse(std::string_view key, std::string_view valid, const Json& value) {
  throw InputError(fmt::format("{} must be {}, not {}", key, valid, json::excerpt(value)));
}

std::vector<Token> read_tokens(const Json& value, std::string_view key, std::size_t vocabulary) {
  std::vector<Token> tokens;
  json::read(value, {key, "a list of token ids"}, tokens);
  for (const Token token : tokens) {
    base::check_id(key, token, vocabulary);
  }
  return tokens;
}

}  // namespace nextok::server
