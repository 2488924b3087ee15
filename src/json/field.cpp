#include "nextok/json/field.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace nextok::json {
namespace {

constexpr std::size_t kMaxIgnored = 32;

}  // namespace

Field Field::member(std::string_view key) const {
  static const OrderedJson kAbsent;
  const auto found = value_->find(key);
  return {found == value_->end() ? kAbsent : *found,
          name_.empty() ? std::string(key) : fmt::format("{}.{}", name_, key)};
}

const std::string& Field::string() const {
  if (!value_->is_string()) {
    refuse("a string");
  }
  return value_->get_ref<const std::string&>();
}

bool Field::boolean(bool fallback) const {
  if (given() && !value_->is_boolean()) {
    refuse("true or false");
  }
  return given() ? value_->get<bool>() : fallback;
}

const Field& Field::object() const {
  if (!value_->is_object()) {
    refuse("an object");
  }
  return *this;
}

std::size_t Field::list_size() const {
  if (given() && !value_->is_array()) {
    refuse("a list");
  }
  return value_->size();
}

Field Field::element(std::size_t index) const {
  return {(*value_)[index], fmt::format("{}[{}]", name_, index)};
}

void Field::refuse(std::string_view valid) const {
  fail(given() ? fmt::format("must be {}, not {}", valid, excerpt(*value_))
               : fmt::format("must be {}, and is missing", valid));
}

void Field::fail(std::string_view rest) const {
  throw InputError(name_, fmt::format("{} {}", name_.empty() ? "the request" : name_, rest));
}

void IgnoredFields::add(const Field& field, std::string_view cause) {
  add(std::string(cause), fmt::format("{} has no effect: {}", field.name(), cause));
}

void IgnoredFields::add_other_keys(const Field& object,
                                   std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : object.value().get_ref<const OrderedJson::object_t&>()) {
    if (!value.is_null() && std::ranges::count(known, key) == 0) {
      add(key, fmt::format("{} has the unknown key {}, which has no effect", object.name(),
                           excerpt(key)));
    }
  }
}

void IgnoredFields::add(std::string cause, std::string warning) {
  if (warnings_.size() > kMaxIgnored || std::ranges::count(causes_, cause) != 0) {
    return;
  }
  causes_.push_back(std::move(cause));
  warnings_.push_back(warnings_.size() < kMaxIgnored
                          ? std::move(warning)
                          : "more fields have no effect, and are too many to name");
}

}  // namespace nextok::json
