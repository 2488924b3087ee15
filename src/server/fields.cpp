#include "server/fields.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/check_settings.h"
#include "json/values.h"
#include "nextok/error.h"

namespace nextok::server {
namespace {

// Each that is unknown gets a warning.
constexpr std::size_t kMostFields = 256;

}  // namespace

Fields::Fields(std::string_view body) : in_order_(json::parse_ordered(body)), all_(in_order_) {
  if (!all_.is_object()) {
    refuse("the body", "a JSON object", all_);
  }
  if (all_.size() > kMostFields) {
    throw InputError(fmt::format("the body has {} fields, more than {}", all_.size(), kMostFields));
  }
}

const Json* Fields::take(std::string_view key) {
  taken_.emplace(key);
  return json::given(all_, key);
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

void Fields::warn(const std::string& warning) {
  if (std::ranges::count(warnings_, warning) == 0) {
    warnings_.push_back(warning);
  }
}

void Fields::warn(std::span<const std::string> warnings) {
  for (const std::string& warning : warnings) {
    warn(warning);
  }
}

std::vector<std::string> Fields::warnings() {
  for (const auto& member : all_.items()) {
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
