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

OrderedJson RequestBody::take_out(std::string_view key) {
  OrderedJson* value = take(key);
  return value != nullptr ? std::exchange(*value, nullptr) : OrderedJson();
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

void RequestBody::imply(std::string_view key, OrderedJson value) {
  for (const OrderedJson* given : {json::given(fields_, key), json::given(implied_, key)}) {
    if (given != nullptr && *given != value) {
      json::refuse({key, json::excerpt(value) + ", as another field of the request says"}, *given);
    }
  }
  // An object that outgrows its storage would copy the messages.
  constexpr std::size_t kMaxImplied = 32;
  implied_.get_ref<OrderedJson::object_t&>().reserve(kMaxImplied);
  implied_[std::string(key)] = std::move(value);
}

void RequestBody::rename(std::string usual, std::string own) {
  own_names_.insert_or_assign(std::move(usual), std::move(own));
}

void RequestBody::translate(std::string own, std::string_view key, OrderedJson value) {
  imply(key, std::move(value));
  rename(std::string(key), std::move(own));
}

void RequestBody::read_alias(std::string_view alias, std::string_view key) {
  if (OrderedJson value = take_out(alias); !value.is_null()) {
    translate(std::string(alias), key, std::move(value));
  }
}

std::string RequestBody::in_own_words(std::string_view message) const {
  // The longest path that has another name wins.
  constexpr std::size_t kMaxPathBytes = 64;
  std::string_view path = message.substr(0, std::min(message.find_first_of(" :"), kMaxPathBytes));
  for (std::size_t end = path.size(); end != std::string_view::npos;
       end = path.find_last_of(".[")) {
    path = path.substr(0, end);
    if (const auto found = own_names_.find(path); found != own_names_.end()) {
      return found->second + std::string(message.substr(end));
    }
  }
  return std::string(message);
}

void RequestBody::drop_values() {
  for (OrderedJson& value : fields_) {
    if (!value.is_null()) {
      value = true;
    }
  }
  implied_ = OrderedJson::object();
}

void RequestBody::warn_of(const json::IgnoredFields& ignored) {
  std::ranges::for_each(ignored.warnings(), [this](const std::string& each) { warn(each); });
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
    warn(in_own_words(warnings[index]));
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
