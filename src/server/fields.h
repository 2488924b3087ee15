#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "json/text.h"
#include "nextok/token.h"

namespace nextok::server {

using json::Json;

// A request's body, which knows what nobody has read. A null is "not given". All of these throw
// InputError, whose message starts with the field's name.
class Fields {
 public:
  Fields() = default;
  explicit Fields(std::string_view body);

  // Neither counts as reading.
  [[nodiscard]] const Json& all() const { return all_; }
  [[nodiscard]] const json::OrderedJson& in_order() const { return in_order_; }

  // Null if it is not given.
  const Json* take(std::string_view key);

  [[nodiscard]] bool was_read(std::string_view key) const { return taken_.contains(key); }

  std::optional<bool> flag(std::string_view key);
  std::optional<std::size_t> count(std::string_view key, std::size_t least, std::size_t most);
  std::optional<std::string> text(std::string_view key);

  // Adds each unless it is there.
  void warn(const std::string& warning);
  void warn(std::span<const std::string> warnings);

  // Call it when all has been read: it adds one for each field that was not.
  std::vector<std::string> warnings();

 private:
  json::OrderedJson in_order_;
  Json all_ = Json::object();
  std::set<std::string, std::less<>> taken_;
  std::vector<std::string> warnings_;
};

[[noreturn]] void refuse(std::string_view key, std::string_view valid, const Json& value);

// A list of ids below `vocabulary`.
std::vector<Token> read_tokens(const Json& value, std::string_view key, std::size_t vocabulary);

}  // namespace nextok::server
