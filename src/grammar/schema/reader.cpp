#include "grammar/schema/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxReported = 32;
constexpr const char* kTooMany = "more keywords are not enforced, and are too many to name";

// Annotations, and keywords that only hold or point to other schemas.
constexpr auto kNonAssertions = std::to_array<std::string_view>(
    {"$ref", "allOf", "$defs", "definitions", "$schema", "$comment", "title", "description",
     "default", "examples", "example", "deprecated", "readOnly", "writeOnly", "discriminator",
     "contentEncoding", "contentMediaType"});

// The keywords that are enforced, with the types of value that each applies to.
const std::map<std::string_view, JsonTypes>& assertions() {
  static const std::map<std::string_view, JsonTypes> table = {{"type", 0},
                                                              {"enum", 0},
                                                              {"const", 0},
                                                              {"anyOf", 0},
                                                              {"oneOf", 0},
                                                              {"minimum", kNumber},
                                                              {"maximum", kNumber},
                                                              {"multipleOf", kNumber},
                                                              {"exclusiveMinimum", kNumber},
                                                              {"exclusiveMaximum", kNumber},
                                                              {"minLength", kString},
                                                              {"maxLength", kString},
                                                              {"pattern", kString},
                                                              {"format", kString},
                                                              {"items", kArray},
                                                              {"prefixItems", kArray},
                                                              {"additionalItems", kArray},
                                                              {"minItems", kArray},
                                                              {"maxItems", kArray},
                                                              {"uniqueItems", kArray},
                                                              {"properties", kObject},
                                                              {"required", kObject},
                                                              {"additionalProperties", kObject},
                                                              {"propertyNames", kObject},
                                                              {"minProperties", kObject},
                                                              {"maxProperties", kObject}};
  return table;
}

constexpr auto kTypeNames =
    std::to_array<std::pair<std::string_view, JsonTypes>>({{"null", kNull},
                                                           {"boolean", kBoolean},
                                                           {"integer", kInteger},
                                                           {"number", kNumber},
                                                           {"string", kString},
                                                           {"array", kArray},
                                                           {"object", kObject}});

bool find_path(const Node& from, const Node& wanted, std::string& path) {
  std::size_t index = 0;
  for (auto each = from.begin(); from.is_structured() && each != from.end(); ++each, ++index) {
    if (&*each == &wanted || find_path(*each, wanted, path)) {
      path = fmt::format("/{}{}",
                         from.is_object() ? each.key().substr(0, 64) : std::to_string(index), path);
      return true;
    }
  }
  return false;
}

// Decodes one step of a JSON pointer in a URI's fragment.
std::string unescaped(std::string_view step) {
  std::string key;
  while (!step.empty()) {
    const char byte = step.front();
    if (take_prefix(step, "~0") || take_prefix(step, "~1")) {
      key += *(step.data() - 1) == '0' ? '~' : '/';
      continue;
    }
    step.remove_prefix(1);
    key += byte == '%' ? static_cast<char>(take_hex(step, 2).value_or('%')) : byte;
  }
  return key;
}

// Gives equal values the same text, whatever the order of their keys.
std::string canonical(const Node& value) {
  if (value.is_number_float() && type_of(value) == kInteger) {
    return fmt::format("{:.0f}", value.get<double>() + 0.0);
  }
  if (!value.is_structured()) {
    return value.dump();
  }
  std::map<std::string, std::string> members;
  for (const auto& entry : value.items()) {
    members[Node(entry.key()).dump()] = canonical(entry.value());
  }
  std::string text = value.type_name();
  for (const auto& [key, member] : members) {
    text.append(key).append(member);
  }
  return text + ';';
}

}  // namespace

JsonTypes types_named(std::string_view name) {
  const auto* found =
      std::ranges::find_if(kTypeNames, [&](auto each) { return each.first == name; });
  return found == kTypeNames.end() ? 0 : found->second;
}

JsonTypes type_of(const Node& value) {
  if (value.is_number()) {
    return std::floor(value.get<double>()) == value.get<double>() ? kInteger : kFraction;
  }
  return types_named(value.type_name());
}

void SchemaReader::add(AllOf& all, const Node& schema, std::size_t depth) {
  if (schema.is_boolean()) {
    all.is_false = all.is_false || !schema.get<bool>();
    return;
  }
  if (!schema.is_object()) {
    refuse(schema, "a schema");
  }
  if (depth > kMaxNesting) {
    throw InputError(fmt::format("{} refers to itself, or lies behind more than {} references",
                                 path_of(schema), kMaxNesting));
  }
  rules_->spend(1 + all.schemas.size());
  if (has_assertions(schema) && std::ranges::count(all.schemas, &schema) == 0) {
    all.schemas.push_back(&schema);
  }
  const AllOf own = {.schemas = {&schema}};
  for (const Node* reference : find(own, "$ref", kString)) {
    add(all, resolve(*reference), depth + 1);
  }
  for (const Node* list : find(own, "allOf", kArray)) {
    for (const Node& each : *list) {
      add(all, each, depth + 1);
    }
  }
}

bool SchemaReader::has_assertions(const Node& schema) {
  rules_->spend(schema.size());
  bool found = false;
  for (auto entry = schema.begin(); entry != schema.end(); ++entry) {
    const std::string& key = entry.key();
    if (assertions().contains(key)) {
      found = true;
    } else if (std::ranges::count(kNonAssertions, key) == 0 && !key.starts_with("x-") &&
               (key != "$id" || &schema != root_)) {
      mark_unenforced(*entry);
    }
  }
  return found;
}

const Node* SchemaReader::member(const Node& object, std::string_view key) {
  rules_->spend(1 + object.size() / 16);
  const auto found = object.find(key);
  return found == object.end() ? nullptr : &*found;
}

const Node& SchemaReader::resolve(const Node& reference) {
  std::string_view rest = reference.get_ref<const std::string&>();
  rules_->spend(rest.size() / 8);
  const Node* node = take_prefix(rest, "#") ? root_ : nullptr;
  while (node != nullptr && take_prefix(rest, "/")) {
    std::string_view step = rest.substr(0, rest.find('/'));
    rest.remove_prefix(step.size());
    if (node->is_array()) {
      const std::size_t index = take_count(step).value_or(node->size());
      node = step.empty() && index < node->size() ? &(*node)[index] : nullptr;
    } else {
      node = member(*node, unescaped(step));
    }
  }
  if (node == nullptr || !rest.empty()) {
    refuse(reference, "a pointer to a part of this schema, such as #/$defs/Name");
  }
  return *node;
}

std::vector<const Node*> SchemaReader::find(const AllOf& all, std::string_view keyword,
                                            JsonTypes types) {
  std::vector<const Node*> found;
  for (const Node* schema : all.schemas) {
    if (const Node* value = member(*schema, keyword)) {
      if ((type_of(*value) & types) == 0) {
        refuse(*value, "of another type");
      }
      found.push_back(value);
    }
  }
  return found;
}

AllOf SchemaReader::under(const AllOf& all, std::string_view keyword) {
  AllOf inner;
  for (const Node* schema : find(all, keyword, kAnyType)) {
    add(inner, *schema);
  }
  return inner;
}

AllOf SchemaReader::property(const AllOf& all, const std::string& key) {
  AllOf inner;
  for (const Node* schema : all.schemas) {
    const Node* properties = member(*schema, "properties");
    const Node* own = properties == nullptr ? nullptr : member(*properties, key);
    if (const Node* found = own != nullptr ? own : member(*schema, "additionalProperties")) {
      add(inner, *found);
    }
  }
  return inner;
}

std::vector<std::string> SchemaReader::required(const AllOf& all) {
  std::vector<std::string> keys;
  for (const Node* list : find(all, "required", kArray)) {
    for (const Node& key : *list) {
      if (!key.is_string()) {
        refuse(key, "a string");
      }
      rules_->spend(1 + keys.emplace_back(key.get<std::string>()).size() / 8);
    }
  }
  return keys;
}

JsonTypes SchemaReader::types(const AllOf& all) {
  JsonTypes common = all.is_false ? 0 : kAnyType;
  for (const Node* type : find(all, "type", kString | kArray)) {
    rules_->spend(type->size());
    JsonTypes allowed = 0;
    for (const Node& name : *type) {  // A lone string iterates as itself.
      const JsonTypes named =
          name.is_string() ? types_named(name.get_ref<const std::string&>()) : 0;
      if (named == 0) {
        refuse(name, "the name of a JSON type");
      }
      allowed |= named;
    }
    common &= allowed;
  }
  return common;
}

JsonTypes SchemaReader::implied_types(const AllOf& all) {
  JsonTypes implied = 0;
  for (const auto& [keyword, applies_to] : assertions()) {
    implied |= find(all, keyword, kAnyType).empty() ? 0 : applies_to;
  }
  return implied;
}

Count SchemaReader::count(const AllOf& all, std::string_view min, std::string_view max) {
  Count counted;
  for (const std::string_view keyword : {min, max}) {
    for (const Node* value : find(all, keyword, kInteger)) {
      if (value->get<double>() < 0) {
        refuse(*value, "0 or more");
      }
      if (value->get<double>() > kMaxRepeats) {
        mark_unenforced(*value, fmt::format("it is more than {}", kMaxRepeats));
      } else if (keyword == min) {
        counted.min = std::max(counted.min, value->get<std::size_t>());
      } else {
        counted.max = std::min(counted.max.value_or(kMaxRepeats), value->get<std::size_t>());
      }
    }
  }
  return counted;
}

std::pair<const Node*, bool> SchemaReader::bound(const AllOf& all, bool from_below) {
  std::pair<const Node*, bool> tightest = {nullptr, false};
  const auto offer = [&](const Node* value, bool is_exclusive) {
    const Node* best = tightest.first;
    if (best == nullptr || (from_below ? *value > *best : *value < *best) ||
        (*value == *best && is_exclusive)) {
      tightest = {value, is_exclusive};
    }
  };
  for (const Node* schema : all.schemas) {
    const AllOf own = {.schemas = {schema}};
    bool is_exclusive = false;  // In draft 4, a boolean beside `minimum` or `maximum` says this.
    for (const Node* value :
         find(own, from_below ? "exclusiveMinimum" : "exclusiveMaximum", kNumber | kBoolean)) {
      if (value->is_boolean()) {
        is_exclusive = value->get<bool>();
      } else {
        offer(value, true);
      }
    }
    for (const Node* value : find(own, from_below ? "minimum" : "maximum", kNumber)) {
      offer(value, is_exclusive);
    }
  }
  return tightest;
}

std::optional<std::vector<const Node*>> SchemaReader::values(const AllOf& all) {
  std::vector<std::vector<const Node*>> lists;
  for (const Node* value : find(all, "const", kAnyType)) {
    lists.push_back({value});
  }
  for (const Node* list : find(all, "enum", kArray)) {
    lists.emplace_back();
    for (const Node& value : *list) {
      lists.back().push_back(&value);
    }
  }
  if (lists.empty()) {
    return std::nullopt;
  }
  std::vector<const Node*> common = lists.front();
  const JsonTypes allowed = types(all);
  for (const std::vector<const Node*>& list : lists) {
    std::set<std::string> listed;
    for (const Node* value : list) {
      rules_->spend(4 + listed.insert(canonical(*value)).first->size() / 4);
    }
    std::erase_if(common, [&](const Node* value) {
      return (type_of(*value) & allowed) == 0 || !listed.contains(canonical(*value));
    });
  }
  return common;
}

bool SchemaReader::are_disjoint(const AllOf& one, const AllOf& other, bool looks_inside) {
  AllOf both = one;
  both.is_false = one.is_false || other.is_false;
  both.schemas.insert(both.schemas.end(), other.schemas.begin(), other.schemas.end());
  const JsonTypes common = types(both);
  if (const auto shared = values(both); common == 0 || (shared && shared->empty())) {
    return true;
  }
  return looks_inside && common == kObject &&
         std::ranges::any_of(required(both), [&](const std::string& key) {
           return are_disjoint(property(one, key), property(other, key), false);
         });
}

void SchemaReader::mark_unenforced(const Node& value, std::string_view cause) {
  if (unenforced_.size() > kMaxReported || !marked_.insert(&value).second) {
    return;
  }
  const std::string path = path_of(value);
  const std::size_t slash = path.rfind('/');
  unenforced_.push_back(unenforced_.size() == kMaxReported
                            ? kTooMany
                            : fmt::format("{} at {} is not enforced{}{}", path.substr(slash + 1),
                                          path.substr(0, slash), cause.empty() ? "" : ": ", cause));
}

void SchemaReader::mark_unenforced(const AllOf& all, std::string_view keyword,
                                   std::string_view cause) {
  for (const Node* value : find(all, keyword, kAnyType)) {
    mark_unenforced(*value, cause);
  }
}

void SchemaReader::mark_unreachable(std::string_view what, std::string_view cause) {
  std::string sentence = fmt::format("{} cannot come: {}", what, cause);
  if (unenforced_.size() <= kMaxReported && std::ranges::count(unenforced_, sentence) == 0) {
    unenforced_.push_back(unenforced_.size() == kMaxReported ? kTooMany : std::move(sentence));
  }
}

std::string SchemaReader::path_of(const Node& value) const {
  std::string path;
  find_path(*root_, value, path);
  std::ranges::replace_if(path, [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
  return fmt::format("#{}", base::to_utf8(path));
}

void SchemaReader::refuse(const Node& value, std::string_view valid) const {
  throw InputError(
      fmt::format("{} must be {}, not {}", path_of(value), valid, json::excerpt(value)));
}

}  // namespace nextok::grammar
