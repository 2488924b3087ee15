#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "json/text.h"
#include "nextok/error.h"

// Reading the fields of a request. Every error starts with the field's name.
namespace nextok::chat {

using json::OrderedJson;
using Warnings = std::vector<std::string>;

// A value in a request, and its name for messages. An absent value is a null.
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

  [[nodiscard]] Field element(std::size_t index) const {
    return {(*value_)[index], fmt::format("{}[{}]", name_, index)};
  }

  // `valid` follows "must be".
  [[noreturn]] void refuse(std::string_view valid) const;

 private:
  const OrderedJson* value_;
  std::string name_;
};

// Names what has no effect, once for each cause. A request may hold any number of unknown keys, so
// only the first few are named.
class Ignored {
 public:
  void add(const Field& field, std::string_view cause);
  void add_other_keys(const Field& object, std::initializer_list<std::string_view> known);

  [[nodiscard]] const Warnings& warnings() const { return warnings_; }

 private:
  void add(std::string cause, std::string warning);

  std::vector<std::string> causes_;
  Warnings warnings_;
};

}  // namespace nextok::chat
