#pragma once

#include <cstddef>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nextok/error.h"
#include "nextok/json/text.h"

// Reading the fields of a request. Each error carries its field, and its message starts with it.
namespace nextok::json {

// A value in a request and its path, such as `messages[2].role`. The request itself has an empty
// path. An absent value is a null.
class Field {
 public:
  Field(const OrderedJson& value, std::string name) : value_(&value), name_(std::move(name)) {}

  [[nodiscard]] const OrderedJson& value() const { return *value_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool given() const { return !value_->is_null(); }

  [[nodiscard]] Field member(std::string_view key) const;

  // These throw InputError for a value of another type.
  [[nodiscard]] const std::string& string() const;
  [[nodiscard]] bool boolean(bool fallback) const;
  [[nodiscard]] const Field& object() const;
  [[nodiscard]] std::size_t list_size() const;  // 0 if it is not given.

  [[nodiscard]] Field element(std::size_t index) const;

  // Both throw InputError for this field: "NAME must be VALID, not VALUE", and "NAME REST".
  [[noreturn]] void refuse(std::string_view valid) const;
  [[noreturn]] void fail(std::string_view rest) const;

 private:
  const OrderedJson* value_;
  std::string name_;
};

// Collects warnings about fields that have no effect, one for each cause. A request may hold any
// number of unknown keys, so only the first few are named.
class IgnoredFields {
 public:
  void add(const Field& field, std::string_view cause);
  void add_other_keys(const Field& object, std::initializer_list<std::string_view> known);

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void add(std::string cause, std::string warning);

  std::vector<std::string> causes_;
  std::vector<std::string> warnings_;
};

}  // namespace nextok::json
