#include "grammar/schema/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxKeys = 1024;

std::optional<Bound> bound_from(std::pair<const Node*, bool> given) {
  const auto [value, is_exclusive] = given;
  if (value == nullptr) {
    return std::nullopt;
  }
  if (!value->is_number_float()) {
    return Bound{value->dump(), is_exclusive};
  }
  std::array<char, 400> text = {};  // A double has at most 309 digits, or 326 after the point.
  char* end = std::to_chars(text.data(), text.data() + text.size(), value->get<double>(),
                            std::chars_format::fixed)
                  .ptr;
  return Bound{std::string(text.data(), end), is_exclusive};
}

std::vector<AllOf> split(SchemaReader& read, const AllOf& all, const Node& list, bool only_one) {
  std::vector<AllOf> branches;
  for (const Node& schema : list) {
    AllOf branch = all;
    branch.chosen.insert(&list);
    read.add(branch, schema);
    const auto is_apart = [&](const AllOf& other) { return read.are_disjoint(branch, other); };
    if (only_one && !std::ranges::all_of(branches, is_apart)) {
      read.mark_unenforced(list, "a value may meet two of its schemas, so it is read as anyOf");
      only_one = false;
    }
    branches.push_back(std::move(branch));
  }
  return branches;
}

}  // namespace

Symbol SchemaWriter::write(const AllOf& all) {
  if (all.is_false) {
    return rules_->choice({});
  }
  rules_->spend(1 + all.schemas.size() + all.chosen.size());
  const auto [known, is_new] = known_.try_emplace(all);
  if (is_new) {
    if (++depth_ > kMaxNesting) {
      throw InputError(fmt::format("it nests more than {} deep", kMaxNesting));
    }
    known->second = rules_->declare();
    rules_->define(known->second, choices_of(all));
    --depth_;
  }
  return known->second;
}

Choices SchemaWriter::choices_of(const AllOf& all) {
  if (const auto branches = branches_of(all)) {
    Choices choices;
    for (const AllOf& branch : *branches) {
      choices.push_back({write(branch)});
    }
    return choices;
  }
  if (const auto constants = constants_of(all)) {
    std::vector<std::string> texts;
    for (const Node* value : *constants) {
      texts.push_back(value->dump());
    }
    return {{rules_->one_of(texts)}};
  }
  return write_types(all, types_of(all));
}

JsonTypes SchemaWriter::types_of(const AllOf& all) {
  const JsonTypes types = reader_.types(all);
  const JsonTypes implied = reader_.implied_types(all);
  return types == kAnyType && implied != 0 ? implied : types;
}

Choices SchemaWriter::write_types(const AllOf& all, JsonTypes types) {
  Choices choices;
  const auto offer = [&](JsonTypes type, const auto& make) {
    if ((types & type) != 0) {
      choices.push_back({make()});
    }
  };
  offer(kObject, [&] { return write_object(all); });
  offer(kArray, [&] { return write_array(all); });
  offer(kString, [&] { return write_string(all, Quoting::json); });
  offer(kNumber, [&] { return write_number(all, (types & kFraction) == 0); });
  offer(kBoolean, [&] { return rules_->one_of({"true", "false"}); });
  offer(kNull, [&] { return rules_->text("null"); });
  return choices;
}

std::optional<std::vector<AllOf>> SchemaWriter::branches_of(const AllOf& all) {
  for (const std::string_view keyword : {"anyOf", "oneOf"}) {
    for (const Node* list : reader_.find(all, keyword, kArray)) {
      if (!all.chosen.contains(list)) {
        return split(reader_, all, *list, keyword == "oneOf");
      }
    }
  }
  return std::nullopt;
}

std::optional<std::vector<const Node*>> SchemaWriter::constants_of(const AllOf& all) {
  std::optional<std::vector<const Node*>> values = reader_.values(all);
  if (!values) {
    return std::nullopt;
  }
  const Count length = reader_.count(all, "minLength", "maxLength");
  const auto min = reader_.bound(all, true);
  const auto max = reader_.bound(all, false);
  const auto fits = [&](const Node& value) {
    if (value.is_string()) {
      const std::size_t size = rules_->symbols_of(value.get_ref<const std::string&>()).size();
      return size >= length.min && size <= length.max.value_or(size);
    }
    const auto is_past = [&](std::pair<const Node*, bool> bound, bool below) {
      return bound.first != nullptr &&
             (value == *bound.first ? bound.second : (value < *bound.first) == below);
    };
    return !value.is_number() || !(is_past(min, true) || is_past(max, false));
  };
  std::erase_if(*values, [&](const Node* value) { return !fits(*value); });
  for (const std::string_view keyword :
       {"pattern", "format", "multipleOf", "items", "prefixItems", "additionalItems", "minItems",
        "maxItems", "uniqueItems", "properties", "required", "additionalProperties",
        "propertyNames", "minProperties", "maxProperties"}) {
    reader_.mark_unenforced(all, keyword, "it is beside enum or const");
  }
  return values;
}

// The keys of `properties`, and then any others that are required.
std::vector<std::string> SchemaWriter::keys_of(const AllOf& all,
                                               const std::vector<std::string>& required) {
  std::vector<std::string> keys;
  std::set<std::string_view> seen;
  const auto note = [&](const std::string& key) {
    if (seen.insert(key).second) {
      keys.push_back(key);
    }
    if (keys.size() > kMaxKeys) {
      throw InputError(fmt::format("an object has more than {} properties", kMaxKeys));
    }
  };
  for (const Node* properties : reader_.find(all, "properties", kObject)) {
    for (auto entry = properties->begin(); entry != properties->end(); ++entry) {
      note(entry.key());
    }
  }
  std::ranges::for_each(required, note);
  return keys;
}

// An object with named keys gets no others, which might repeat one of them.
ObjectShape SchemaWriter::shape_of(const AllOf& all) {
  const std::vector<std::string> required = reader_.required(all);
  const std::vector<std::string> keys = keys_of(all, required);
  Count count = reader_.count(all, "minProperties", "maxProperties");
  if (keys.empty() && (reader_.find(all, "properties", kObject).empty() ||
                       !reader_.find(all, "additionalProperties", kAnyType).empty())) {
    if (count.min > 1) {
      reader_.mark_unenforced(all, "minProperties", "a key may come twice");
    }
    static const Node only_strings = {{"type", "string"}};
    AllOf names = reader_.under(all, "propertyNames");
    reader_.add(names, only_strings);
    return {.any_keys = {{names, reader_.under(all, "additionalProperties"), count}}};
  }
  const std::set<std::string_view> needed(required.begin(), required.end());
  constexpr std::string_view kCause = "the object has named properties";
  reader_.mark_unenforced(all, "propertyNames", kCause);
  if (count.min > needed.size()) {
    reader_.mark_unenforced(all, "minProperties", kCause);
  }
  if (count.max.value_or(keys.size()) < keys.size()) {
    reader_.mark_unenforced(all, "maxProperties", kCause);
  }
  ObjectShape shape;
  for (const std::string& key : keys) {
    shape.properties.push_back({key, reader_.property(all, key), needed.contains(key)});
  }
  return shape;
}

Symbol SchemaWriter::write_object(const AllOf& all) {
  const ObjectShape shape = shape_of(all);
  if (const auto& any = shape.any_keys) {
    const Symbol key = write(any->key);
    return json_map(*rules_, key, write(any->value), any->count);
  }
  std::vector<Member> members;
  members.reserve(shape.properties.size());
  for (const auto& [key, value, is_required] : shape.properties) {
    members.push_back({Node(key).dump(), write(value), is_required});
  }
  return json_object(*rules_, members);
}

Symbol SchemaWriter::write_array(const AllOf& all) {
  std::vector<AllOf> first;
  AllOf others;
  for (const Node* schema : all.schemas) {
    const AllOf own = {.schemas = {schema}};
    // Before draft 2020-12, a tuple is a list under `items`.
    const auto items = reader_.find(own, "items", kAnyType);
    const bool is_old = !items.empty() && items[0]->is_array();
    const auto tuple = is_old ? items : reader_.find(own, "prefixItems", kArray);
    const auto rest = is_old ? reader_.find(own, "additionalItems", kAnyType) : items;
    const std::size_t listed = tuple.empty() ? 0 : tuple[0]->size();
    rules_->spend(listed * (1 + others.schemas.size()));
    first.resize(std::max(first.size(), listed), others);
    for (std::size_t index = 0; index < first.size() && (index < listed || !rest.empty());
         ++index) {
      reader_.add(first[index], index < listed ? (*tuple[0])[index] : *rest[0]);
    }
    if (!rest.empty()) {
      reader_.add(others, *rest[0]);
    }
  }
  const Count count = reader_.count(all, "minItems", "maxItems");
  for (const Node* unique : reader_.find(all, "uniqueItems", kBoolean)) {
    if (unique->get<bool>() && count.max.value_or(2) > 1) {
      reader_.mark_unenforced(*unique);
    }
  }
  Symbols symbols(first.size());
  std::ranges::transform(first, symbols.begin(), [&](const AllOf& item) { return write(item); });
  return json_array(*rules_, symbols, write(others), count);
}

Symbol SchemaWriter::write_string(const AllOf& all, Quoting quoting, const std::string& guard) {
  const Count length = reader_.count(all, "minLength", "maxLength");
  std::vector<const Node*> sources = reader_.find(all, "pattern", kString);
  std::vector<std::string_view> patterns;
  patterns.reserve(sources.size());
  for (const Node* pattern : sources) {
    patterns.emplace_back(pattern->get_ref<const std::string&>());
  }
  for (const Node* format : reader_.find(all, "format", kString)) {
    if (const auto pattern = pattern_of_format(format->get<std::string>()); pattern.empty()) {
      reader_.mark_unenforced(*format, json::excerpt(*format) + " is not a known format");
    } else {
      patterns.push_back(pattern);
      sources.push_back(format);
    }
  }
  const auto [known, is_new] = strings_.try_emplace({patterns, length, quoting, guard});
  WrittenString& written = known->second;
  if (is_new) {
    written = make_string(known->first);
  }
  for (std::size_t index = 0; index < sources.size() && !written.why_no_patterns.empty(); ++index) {
    reader_.mark_unenforced(*sources[index], written.why_no_patterns);
  }
  if (!written.why_no_length.empty()) {
    reader_.mark_unenforced(all, "minLength", written.why_no_length);
    reader_.mark_unenforced(all, "maxLength", written.why_no_length);
  }
  return written.symbol;
}

// If the automaton is too complex, the patterns are dropped first, and then the length.
SchemaWriter::WrittenString SchemaWriter::make_string(const StringKey& key) {
  const auto attempt = [&](std::vector<std::string_view> patterns, Count length,
                           std::string& why_not) -> std::optional<Symbol> {
    patterns.insert(patterns.end(), key.guard.empty() ? 0 : 1, key.guard);
    return patterns.empty() ? any_string(*rules_, key.quoting, length)
                            : matching_string(*rules_, key.quoting, patterns, length, why_not);
  };
  WrittenString written;
  std::optional<Symbol> symbol;
  if (!key.patterns.empty()) {
    symbol = attempt(key.patterns, key.length, written.why_no_patterns);
  }
  symbol = symbol ? symbol : attempt({}, key.length, written.why_no_length);
  written.symbol = symbol ? *symbol : attempt({}, {}, written.why_no_length).value();
  return written;
}

Symbol SchemaWriter::write_number(const AllOf& all, bool is_integer) {
  for (const Node* step : reader_.find(all, "multipleOf", kNumber)) {
    if (*step == 1) {
      is_integer = true;
    } else {
      reader_.mark_unenforced(*step);
    }
  }
  if ((reader_.types(all) & kString) == 0) {
    reader_.mark_unenforced(all, "format", "it is not that of a string");
  }
  return json_number(*rules_, is_integer, bound_from(reader_.bound(all, true)),
                     bound_from(reader_.bound(all, false)));
}

SchemaRules write_schema(const json::OrderedJson& schema, bool only_objects, Rules& rules) {
  static const Node objects = {{"type", "object"}};
  SchemaWriter writer(schema, rules);
  AllOf all;
  writer.reader().add(all, schema);
  if (only_objects) {
    writer.reader().add(all, objects);
  }
  const Symbol root = writer.write(all);
  return {root, writer.reader().unenforced()};
}

}  // namespace nextok::grammar
