#include "grammar/schema/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "grammar/schema/schema_writer.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMostKeys = 1024;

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
      read.set_aside(list, "a value may meet two of its schemas, so it is read as anyOf");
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
    if (++depth_ > kMostNesting) {
      throw InputError(fmt::format("it nests more than {} deep", kMostNesting));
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
  return write_kinds(all, kinds_of(all));
}

unsigned SchemaWriter::kinds_of(const AllOf& all) {
  const unsigned kinds = read_.kinds(all);
  const unsigned implied = read_.implied_kinds(all);
  return kinds == kAnyKind && implied != 0 ? implied : kinds;
}

Choices SchemaWriter::write_kinds(const AllOf& all, unsigned kinds) {
  Choices choices;
  const auto offer = [&](unsigned kind, const auto& make) {
    if ((kinds & kind) != 0) {
      choices.push_back({make()});
    }
  };
  offer(kObject, [&] { return write_object(all); });
  offer(kArray, [&] { return write_array(all); });
  offer(kString, [&] { return write_string(all, Quoting::json); });
  offer(kNumber, [&] { return write_number(all, (kinds & kFraction) == 0); });
  offer(kBoolean, [&] { return rules_->one_of({"true", "false"}); });
  offer(kNull, [&] { return rules_->text("null"); });
  return choices;
}

std::optional<std::vector<AllOf>> SchemaWriter::branches_of(const AllOf& all) {
  for (const std::string_view keyword : {"anyOf", "oneOf"}) {
    for (const Node* list : read_.find(all, keyword, kArray)) {
      if (!all.chosen.contains(list)) {
        return split(read_, all, *list, keyword == "oneOf");
      }
    }
  }
  return std::nullopt;
}

std::optional<std::vector<const Node*>> SchemaWriter::constants_of(const AllOf& all) {
  std::optional<std::vector<const Node*>> values = read_.values(all);
  if (!values) {
    return std::nullopt;
  }
  const Count length = read_.count(all, "minLength", "maxLength");
  const auto least = read_.bound(all, true);
  const auto most = read_.bound(all, false);
  const auto fits = [&](const Node& value) {
    if (value.is_string()) {
      const std::size_t size = rules_->spelling(value.get_ref<const std::string&>()).size();
      return size >= length.least && size <= length.most.value_or(size);
    }
    const auto is_past = [&](std::pair<const Node*, bool> bound, bool below) {
      return bound.first != nullptr &&
             (value == *bound.first ? bound.second : (value < *bound.first) == below);
    };
    return !value.is_number() || !(is_past(least, true) || is_past(most, false));
  };
  std::erase_if(*values, [&](const Node* value) { return !fits(*value); });
  for (const std::string_view keyword :
       {"pattern", "format", "multipleOf", "items", "prefixItems", "additionalItems", "minItems",
        "maxItems", "uniqueItems", "properties", "required", "additionalProperties",
        "propertyNames", "minProperties", "maxProperties"}) {
    read_.set_aside(all, keyword, "it is beside enum or const");
  }
  return values;
}

// Those of `properties`, and then any others that are required.
std::vector<std::string> SchemaWriter::keys_of(const AllOf& all,
                                               const std::vector<std::string>& required) {
  std::vector<std::string> keys;
  std::set<std::string_view> seen;
  const auto note = [&](const std::string& key) {
    if (seen.insert(key).second) {
      keys.push_back(key);
    }
    if (keys.size() > kMostKeys) {
      throw InputError(fmt::format("an object has more than {} properties", kMostKeys));
    }
  };
  for (const Node* properties : read_.find(all, "properties", kObject)) {
    for (auto entry = properties->begin(); entry != properties->end(); ++entry) {
      note(entry.key());
    }
  }
  std::ranges::for_each(required, note);
  return keys;
}

// An object with named keys gets no others, which might repeat one of them.
ObjectShape SchemaWriter::shape_of(const AllOf& all) {
  const std::vector<std::string> required = read_.required(all);
  const std::vector<std::string> keys = keys_of(all, required);
  Count count = read_.count(all, "minProperties", "maxProperties");
  if (keys.empty() && (read_.find(all, "properties", kObject).empty() ||
                       !read_.find(all, "additionalProperties", kAnyKind).empty())) {
    if (count.least > 1) {
      read_.set_aside(all, "minProperties", "a key may come twice");
    }
    static const Node only_strings = {{"type", "string"}};
    AllOf names = read_.under(all, "propertyNames");
    read_.add(names, only_strings);
    return {.any_keys = {{names, read_.under(all, "additionalProperties"), count}}};
  }
  const std::set<std::string_view> needed(required.begin(), required.end());
  constexpr std::string_view kCause = "the object has named properties";
  read_.set_aside(all, "propertyNames", kCause);
  if (count.least > needed.size()) {
    read_.set_aside(all, "minProperties", kCause);
  }
  if (count.most.value_or(keys.size()) < keys.size()) {
    read_.set_aside(all, "maxProperties", kCause);
  }
  ObjectShape shape;
  for (const std::string& key : keys) {
    shape.properties.push_back({key, read_.property(all, key), needed.contains(key)});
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
    const auto items = read_.find(own, "items", kAnyKind);
    const bool is_old = !items.empty() && items[0]->is_array();
    const auto tuple = is_old ? items : read_.find(own, "prefixItems", kArray);
    const auto rest = is_old ? read_.find(own, "additionalItems", kAnyKind) : items;
    const std::size_t listed = tuple.empty() ? 0 : tuple[0]->size();
    rules_->spend(listed * (1 + others.schemas.size()));
    first.resize(std::max(first.size(), listed), others);
    for (std::size_t index = 0; index < first.size() && (index < listed || !rest.empty());
         ++index) {
      read_.add(first[index], index < listed ? (*tuple[0])[index] : *rest[0]);
    }
    if (!rest.empty()) {
      read_.add(others, *rest[0]);
    }
  }
  const Count count = read_.count(all, "minItems", "maxItems");
  for (const Node* unique : read_.find(all, "uniqueItems", kBoolean)) {
    if (unique->get<bool>() && count.most.value_or(2) > 1) {
      read_.set_aside(*unique);
    }
  }
  Symbols symbols(first.size());
  std::ranges::transform(first, symbols.begin(), [&](const AllOf& item) { return write(item); });
  return json_array(*rules_, symbols, write(others), count);
}

Symbol SchemaWriter::write_string(const AllOf& all, Quoting quoting, const std::string& guard) {
  const Count length = read_.count(all, "minLength", "maxLength");
  std::vector<const Node*> sources = read_.find(all, "pattern", kString);
  std::vector<std::string_view> patterns;
  patterns.reserve(sources.size());
  for (const Node* pattern : sources) {
    patterns.emplace_back(pattern->get_ref<const std::string&>());
  }
  for (const Node* format : read_.find(all, "format", kString)) {
    if (const auto pattern = pattern_of_format(format->get<std::string>()); pattern.empty()) {
      read_.set_aside(*format, json::excerpt(*format) + " is not a known format");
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
    read_.set_aside(*sources[index], written.why_no_patterns);
  }
  if (!written.why_no_length.empty()) {
    read_.set_aside(all, "minLength", written.why_no_length);
    read_.set_aside(all, "maxLength", written.why_no_length);
  }
  return written.symbol;
}

// Where all is too much, the patterns go first, and then the length.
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
  for (const Node* step : read_.find(all, "multipleOf", kNumber)) {
    if (*step == 1) {
      is_integer = true;
    } else {
      read_.set_aside(*step);
    }
  }
  if ((read_.kinds(all) & kString) == 0) {
    read_.set_aside(all, "format", "it is not that of a string");
  }
  return json_number(*rules_, is_integer, bound_from(read_.bound(all, true)),
                     bound_from(read_.bound(all, false)));
}

WrittenSchema write_schema(const json::OrderedJson& schema, bool only_objects, Rules& rules) {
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
