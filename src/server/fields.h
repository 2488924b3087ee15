#pragma once

#include <cstddef>
#include <map>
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

  // The body, with its keys in their order. Neither counts as reading.
  [[nodiscard]] const json::OrderedJson& all() const { return body_; }
  [[nodiscard]] json::OrderedJson& all() { return body_; }

  // A copy of the field, or null if it is not given.
  const Json* take(std::string_view key);
  // For a field that is read from all(), which spares the copy.
  void mark_read(std::string_view key) { taken_.emplace(key); }

  [[nodiscard]] bool was_read(std::string_view key) const { return taken_.contains(key); }

  std::optional<bool> flag(std::string_view key);
  std::optional<std::size_t> count(std::string_view key, std::size_t least, std::size_t most);
  std::optional<std::string> text(std::string_view key);

  // Frees the values, and keeps only which fields were given. Call it when all has been read.
  void drop_values();

  // Adds each unless it is there. Of a very long list, the rest are only counted.
  void warn(const std::string& warning);
  void warn(std::span<const std::string> warnings);

  // Call it when all has been read: it adds one for each field that was not.
  std::vector<std::string> warnings();

 private:
  json::OrderedJson body_ = json::OrderedJson::object();
  std::map<std::string, Json, std::less<>> copies_;
  std::set<std::string, std::less<>> taken_;
  std::vector<std::string> warnings_;
};

[[noreturn]] void refuse(std::string_view key, std::string_view valid, const Json& value);

// A list of ids below `vocabulary`.
std::vector<Token> read_tokens(const Json& value, std::string_view key, std::size_t vocabulary);

}  // namespace nextok::server
