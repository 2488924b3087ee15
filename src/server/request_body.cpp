#include "server/request_body.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "nextok/error.h"
#include "server/limits.h"

namespace nextok::server {

RequestBody::RequestBody(std::string_view text) : fields_(json::parse_ordered(text, kBodyLimits)) {
  if (!fields_.is_object()) {
    json::refuse({"the body", "a JSON object"}, fields_);
  }
  // Each that is unknown gets a warning.
  if (fields_.size() > kMaxFields) {
    throw InputError(
        fmt::format("the body has {} fields, more than {}", fields_.size(), kMaxFields));
  }
}

OrderedJson* RequestBody::take(std::string_view key) {
  OrderedJson* value = json::given(fields_, key);
  if (value == nullptr) {
    return json::given(implied_, key);
  }
  read_.emplace(key);
  return value;
}

JsonValue RequestBody::take_json(std::string_view key) {
  OrderedJson* value = take(key);
  return value != nullptr ? json::to_value(std::exchange(*value, true)) : JsonValue();
}

std::optional<bool> RequestBody::flag(std::string_view key) {
  std::optional<bool> result;
  if (const OrderedJson* value = take(key)) {
    json::read(*value, {key, "true or false"}, result.emplace());
  }
  return result;
}

std::optional<std::size_t> RequestBody::count(std::string_view key, std::size_t min,
                                              std::size_t max) {
  std::optional<std::size_t> result;
  if (const OrderedJson* value = take(key)) {
    const std::string valid = fmt::format("an integer from {} to {}", min, max);
    json::read(*value, {key, valid, {static_cast<double>(min), static_cast<double>(max)}},
               result.emplace());
  }
  return result;
}

std::optional<std::string> RequestBody::text(std::string_view key) {
  std::optional<std::string> result;
  if (const OrderedJson* value = take(key)) {
    json::read(*value, {key, "a string"}, result);
  }
  return result;
}

void RequestBody::imply(std::string_view key, const OrderedJson& value) {
  if (const OrderedJson* given = json::given(fields_, key); given != nullptr && *given != value) {
    json::refuse({key, value.dump() + ", as another field of the request says"}, *given);
  }
  implied_[std::string(key)] = value;
}

void RequestBody::drop_values() {
  for (OrderedJson& value : fields_) {
    if (!value.is_null()) {
      value = true;
    }
  }
}

void RequestBody::warn(const std::string& warning) {
  if (std::ranges::count(warnings_, warning) == 0) {
    warnings_.push_back(warning);
  }
}

void RequestBody::warn(std::span<const std::string> warnings) {
  std::size_t index = 0;
  for (const std::size_t limit = warnings_.size() + kMaxWarnings;
       index < warnings.size() && warnings_.size() < limit; ++index) {
    warn(warnings[index]);
  }
  if (index < warnings.size()) {
    warn(fmt::format("{} more warnings are left out", warnings.size() - index));
  }
}

std::vector<std::string> RequestBody::warnings() {
  for (const auto& member : fields_.items()) {
    if (!member.value().is_null() && !was_read(member.key())) {
      warn(fmt::format("the field {} has no effect", json::excerpt(member.key())));
    }
  }
  return warnings_;
}

std::vector<Token> read_tokens(const OrderedJson& value, std::string_view key) {
  std::vector<Token> tokens;
  json::read(value, {key, "a list of token ids"}, tokens);
  return tokens;
}

}  // namespace nextok::server
