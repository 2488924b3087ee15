#include "grammar/schema/keywords.h"

#include <algorithm>
#include <unordered_map>

namespace nextok::grammar {
namespace {

constexpr JsonTypes kSchema = kObject | kBoolean;
constexpr std::size_t kMaxCount = 1'000'000'000;  // No reply is this long.

struct Keyword {
  JsonTypes takes = kAnyType;
  JsonTypes applies_to = 0;
};

const std::unordered_map<std::string_view, Keyword>& assertions() {
  static const std::unordered_map<std::string_view, Keyword> table = {
      {"type", {kString | kArray}},
      {"enum", {kArray}},
      {"const", {}},
      {"$ref", {}},
      {"$dynamicRef", {}},
      {"$recursiveRef", {}},
      {"allOf", {kArray}},
      {"anyOf", {kArray}},
      {"oneOf", {kArray}},
      {"not", {}},
      {"if", {}},
      {"then", {}},
      {"else", {}},
      {"nullable", {}},
      {"minimum", {kNumber, kNumber}},
      {"maximum", {kNumber, kNumber}},
      {"exclusiveMinimum", {kNumber | kBoolean, kNumber}},
      {"exclusiveMaximum", {kNumber | kBoolean, kNumber}},
      {"multipleOf", {kNumber, kNumber}},
      {"minLength", {kInteger, kString}},
      {"maxLength", {kInteger, kString}},
      {"pattern", {kString, kString}},
      {"format", {kString, kString}},
      {"items", {kSchema | kArray, kArray}},
      {"prefixItems", {kArray, kArray}},
      {"additionalItems", {kAnyType, kArray}},
      {"unevaluatedItems", {kAnyType, kArray}},
      {"contains", {kAnyType, kArray}},
      {"minContains", {kInteger, kArray}},
      {"maxContains", {kInteger, kArray}},
      {"minItems", {kInteger, kArray}},
      {"maxItems", {kInteger, kArray}},
      {"uniqueItems", {kBoolean, kArray}},
      {"properties", {kObject, kObject}},
      {"patternProperties", {kObject, kObject}},
      {"additionalProperties", {kAnyType, kObject}},
      {"unevaluatedProperties", {kAnyType, kObject}},
      {"propertyNames", {kAnyType, kObject}},
      {"required", {kArray, kObject}},
      {"dependencies", {kObject, kObject}},
      {"dependentRequired", {kObject, kObject}},
      {"dependentSchemas", {kObject, kObject}},
      {"minProperties", {kInteger, kObject}},
      {"maxProperties", {kInteger, kObject}}};
  return table;
}

std::size_t count_assertions(const Node& schema) {
  const auto& members = schema.get_ref<const Node::object_t&>();
  return static_cast<std::size_t>(std::ranges::count_if(
      members, [](const auto& member) { return assertions().contains(member.first); }));
}

}  // namespace

bool has_assertions(const Node& schema) { return count_assertions(schema) != 0; }

const Node* lone_reference(const Node& schema, const Document& document) {
  const auto reference = schema.find("$ref");
  const bool is_alone = reference != schema.end() &&
                        ((document.ignores_beside_references() && !schema.contains("nullable")) ||
                         count_assertions(schema) == 1);
  return is_alone ? &*reference : nullptr;
}

Keywords::Keywords(const Node& schema, const Document& document) : document_(&document) {
  for (auto entry = schema.begin(); entry != schema.end(); ++entry) {
    if (const auto known = assertions().find(entry.key()); known != assertions().end()) {
      implied_ |= known->second.applies_to;
      entries_.emplace_back(known->first, &*entry);
    }
  }
}

const Node* Keywords::find(std::string_view keyword) const {
  const auto found = std::ranges::find(entries_, keyword, &Entry::first);
  return found == entries_.end() ? nullptr : found->second;
}

void Keywords::check(JsonTypes types) const {
  for (const auto& [name, value] : entries_) {
    const auto [takes, applies_to] = assertions().at(name);
    if ((types == 0 ? applies_to == 0 : (applies_to & types) != 0) &&
        (type_of(*value) & takes) == 0) {
      document_->refuse(*value, "of the type " + names_of(takes));
    }
  }
}

Count Keywords::count(std::string_view min, std::string_view max) const {
  const auto size = [&](const Node& value) {
    if (value < 0) {
      document_->refuse(value, "0 or more");
    }
    return value > kMaxCount ? kMaxCount : value.get<std::size_t>();
  };
  Count counted = {find(min) == nullptr ? 0 : size(*find(min))};
  if (find(max) != nullptr && size(*find(max)) < kMaxCount) {
    counted.max = size(*find(max));
  }
  return counted;
}

}  // namespace nextok::grammar
