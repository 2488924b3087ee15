#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/json/field.h"
#include "nextok/json/options.h"
#include "nextok/token.h"

namespace nextok::server {

using json::Field;
using json::Json;
using json::OrderedJson;

// The JSON object of a request. It knows which fields were read, so that each of the others gets a
// warning. A null is "not given". All of these throw InputError with the field that is at fault.
class RequestBody {
 public:
  RequestBody() = default;
  explicit RequestBody(std::string_view text);

  // This one does not count as reading.
  [[nodiscard]] bool has(std::string_view key) const { return fields_.contains(key); }
  [[nodiscard]] bool was_read(std::string_view key) const { return read_.contains(key); }

  // Null if the field is not given. The caller may move a large value out, and leave `true`.
  OrderedJson* take(std::string_view key);
  // Moves the value out. From then on the field counts as not given, so that imply() can replace
  // it.
  OrderedJson take_out(std::string_view key);
  JsonValue take_json(std::string_view key);
  std::optional<bool> flag(std::string_view key);
  std::optional<std::size_t> count(std::string_view key, std::size_t min, std::size_t max);
  std::optional<std::string> text(std::string_view key);

  // Reads every option in the tables of these structs.
  template <class... Parts, class Set>
  void read_options(Set& options) {
    (json::read_part<Parts>([this](std::string_view key) { return take(key); }, options), ...);
  }

  // Gives a field the value that another field stands for, and refuses a different one.
  void imply(std::string_view key, OrderedJson value);

  // The client says `own` for what nextok calls `usual`. Each is a field or a path within one.
  void rename(std::string usual, std::string own);
  // imply() and rename() in one.
  void translate(std::string own, std::string_view key, OrderedJson value);
  // The same for a field that only has another name, if it is given.
  void read_alias(std::string_view alias, std::string_view key);

  // An error or a warning starts with a field. This gives that field the client's name.
  [[nodiscard]] std::string in_own_words(std::string_view message) const;

  // Frees the values, and keeps only which fields were given. Call it when all has been read.
  void drop_values();

  // These add each warning unless it is there.
  void warn(const std::string& warning);
  void warn_of(const json::IgnoredFields& ignored);
  // For the engine's, which get the client's words. Of a very long list, the rest are only counted.
  void warn(std::span<const std::string> warnings);

  // Call it when all has been read: it adds one for each field that was not.
  std::vector<std::string> warnings();

 private:
  OrderedJson fields_ = OrderedJson::object();
  OrderedJson implied_ = OrderedJson::object();  // Apart, since growing fields_ would copy it.
  std::set<std::string, std::less<>> read_;
  std::map<std::string, std::string, std::less<>> own_names_;
  std::vector<std::string> warnings_;
};

std::vector<Token> read_tokens(const OrderedJson& value, std::string_view key);

}  // namespace nextok::server
