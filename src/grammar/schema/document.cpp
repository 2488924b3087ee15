#include "grammar/schema/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "base/utf8.h"
#include "grammar/automata/chars.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxReported = 32;
constexpr const char* kTooMany = "more keywords are not enforced, and are too many to name";

// The keys under these are names, and not keywords.
constexpr auto kMaps =
    std::to_array<std::string_view>({"properties", "patternProperties", "$defs", "definitions",
                                     "dependencies", "dependentSchemas"});
// The values of these are data, and not schemas.
constexpr auto kData =
    std::to_array<std::string_view>({"const", "enum", "default", "examples", "example"});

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

// Resolves a reference that has no fragment against a base, as RFC 3986 does.
std::string joined(const std::string& base, std::string_view reference) {
  const std::size_t sign = reference.find_first_of(":/?");
  if (reference.empty() || (sign < reference.size() && reference[sign] == ':')) {
    return reference.empty() ? base : std::string(reference);
  }
  const std::size_t slashes = base.find("//");
  if (reference.starts_with("//")) {
    return base.substr(0, slashes == std::string::npos ? 0 : slashes).append(reference);
  }
  const std::size_t path =
      slashes == std::string::npos ? 0 : std::min(base.find('/', slashes + 2), base.size());
  const std::filesystem::path folder = std::filesystem::path("/" + base.substr(path)).parent_path();
  return base.substr(0, path) + (folder / reference).lexically_normal().generic_string();
}

std::string_view text_under(const Node& schema, std::string_view key) {
  const auto found = schema.find(key);
  return found != schema.end() && found->is_string() ? found->get_ref<const std::string&>()
                                                     : std::string_view();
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

std::string names_of(JsonTypes types) {
  std::string names;
  for (const auto& [name, own] : kTypeNames) {
    if ((types & own) == own && (own != kInteger || (types & kFraction) == 0)) {
      names.append(names.empty() ? "" : " or ").append(name);
    }
  }
  return names;
}

Document::Document(const Node& root, Budget& budget) : root_(&root), budget_(&budget) {
  const std::string_view draft = text_under(root, "$schema");
  is_old_ = draft.find("/draft-0") != std::string_view::npos;
  reads_plain_id_ = draft.find("/draft/20") == std::string_view::npos;
}

const Node& Document::resolve(const Node& reference) {
  if (!reference.is_string()) {
    refuse(reference, "a string");
  }
  index();
  const auto& text = reference.get_ref<const std::string&>();
  const auto base = bases_.find(&reference);
  const Node* target = base == bases_.end() ? nullptr : find(*base->second, text);
  // Many schemas give their parts an id as a mere label, and still point from the root.
  target = target != nullptr ? target : find(*root_base_, text);
  if (target == nullptr) {
    refuse(reference, "a reference to a part of this schema, such as #/$defs/Name");
  }
  return *target;
}

bool Document::has_dynamic_scopes() {
  index();
  return has_dynamic_scopes_;
}

void Document::index() {
  if (root_base_ == nullptr) {
    root_base_ = add_names(*root_, &named_.emplace("/", root_).first->first);
    index(*root_, root_base_, false);
  }
}

void Document::index(const Node& node, const std::string* base, bool is_map) {
  budget_->spend(1 + node.size() / 4);
  const bool is_schema = node.is_object() && !is_map;
  base = is_schema && &node != root_ ? add_names(node, base) : base;
  for (auto each = node.begin(); each != node.end(); ++each) {
    const std::string_view key = is_schema ? std::string_view(each.key()) : "";
    if (key == "$ref" || key == "$dynamicRef" || key == "$recursiveRef") {
      bases_[&*each] = base;
    } else if (each->is_structured() && std::ranges::count(kData, key) == 0) {
      index(*each, base, std::ranges::count(kMaps, key) != 0);
    }
  }
}

// Notes the id and the anchors of a schema, and returns the base of what is in it.
const std::string* Document::add_names(const Node& schema, const std::string* base) {
  const auto add_anchor = [&](std::string_view anchor) {
    if (!anchor.empty() && !anchor.starts_with('/')) {
      budget_->spend(base->size() / 4);
      named_.emplace(fmt::format("{}#{}", *base, anchor), &schema);
    }
  };
  std::string_view id = text_under(schema, "$id");
  id = id.empty() && reads_plain_id_ ? text_under(schema, "id") : id;
  const std::size_t hash = std::min(id.find('#'), id.size());
  if (hash != 0 && (!is_old_ || !schema.contains("$ref") || &schema == root_)) {
    base = &named_.emplace(joined(*base, id.substr(0, hash)), &schema).first->first;
    budget_->spend(base->size() / 4);
  }
  add_anchor(id.substr(std::min(hash + 1, id.size())));
  add_anchor(text_under(schema, "$anchor"));
  const std::string_view dynamic = text_under(schema, "$dynamicAnchor");
  add_anchor(dynamic);
  if (!dynamic.empty() || schema.contains("$recursiveAnchor")) {
    has_dynamic_scopes_ = !dynamic_anchors_.emplace(dynamic).second || has_dynamic_scopes_;
  }
  return base;
}

const Node* Document::find(const std::string& base, std::string_view reference) {
  budget_->spend(1 + (base.size() + reference.size()) / 8);
  const std::size_t hash = std::min(reference.find('#'), reference.size());
  const std::string uri = joined(base, reference.substr(0, hash));
  const std::string_view fragment = reference.substr(std::min(hash + 1, reference.size()));
  const std::string whole = fragment.empty() ? uri : fmt::format("{}#{}", uri, fragment);
  if (const auto known = named_.find(whole); known != named_.end()) {
    return known->second;
  }
  const auto resource = named_.find(uri);
  const Node* target =
      resource == named_.end() ? nullptr : follow_pointer(resource->second, fragment);
  if (target != nullptr) {
    named_.emplace(whole, target);
  }
  return target;
}

const Node* Document::follow_pointer(const Node* node, std::string_view pointer) {
  while (node != nullptr && take_prefix(pointer, "/")) {
    std::string_view step = pointer.substr(0, pointer.find('/'));
    pointer.remove_prefix(step.size());
    if (node->is_array()) {
      const std::size_t index = take_count(step).value_or(node->size());
      node = step.empty() && index < node->size() ? &(*node)[index] : nullptr;
    } else {
      budget_->spend(node->size() / 16);
      const auto found = node->find(unescaped(step));
      node = found == node->end() ? nullptr : &*found;
    }
  }
  return pointer.empty() ? node : nullptr;
}

void Document::mark_unenforced(const Node& value, std::string_view cause) {
  if (unenforced_.size() > kMaxReported || !marked_.insert(&value).second) {
    return;
  }
  const std::string path = path_of(value);
  const std::size_t slash = path.rfind('/');
  unenforced_.push_back(unenforced_.size() == kMaxReported
                            ? kTooMany
                            : fmt::format("{} at {} is not enforced: {}", path.substr(slash + 1),
                                          path.substr(0, slash), cause));
}

void Document::mark_unreachable(std::string_view what, std::string_view cause) {
  std::string sentence = fmt::format("{} cannot come: {}", what, cause);
  if (unenforced_.size() <= kMaxReported && std::ranges::count(unenforced_, sentence) == 0) {
    unenforced_.push_back(unenforced_.size() == kMaxReported ? kTooMany : std::move(sentence));
  }
}

std::string Document::why_empty() const {
  return first_empty_ == nullptr || first_empty_ == root_
             ? ""
             : fmt::format(", nor its part at {}", path_of(*first_empty_));
}

std::string Document::path_of(const Node& value) const {
  std::string path;
  find_path(*root_, value, path);
  std::ranges::replace_if(path, [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
  return fmt::format("#{}", base::to_utf8(path));
}

void Document::refuse(const Node& value, std::string_view valid) const {
  throw InputError(
      fmt::format("{} must be {}, not {}", path_of(value), valid, json::excerpt(value)));
}

}  // namespace nextok::grammar
