#pragma once

#include <compare>
#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "grammar/rules/rules.h"
#include "grammar/schema/types.h"
#include "nextok/json/text.h"

namespace nextok::grammar {

using Node = json::OrderedJson;

JsonTypes type_of(const Node& value);

// The schemas that one value must meet, with $ref and allOf expanded.
struct AllOf {
  std::vector<const Node*> schemas = {};
  std::set<const Node*> chosen = {};  // Each anyOf and oneOf that has a branch in `schemas`.
  bool is_false = false;              // One of them is the schema `false`.

  auto operator<=>(const AllOf&) const = default;
};

// Reads the keywords of one document. Its calls throw InputError for a malformed one.
class SchemaReader {
 public:
  SchemaReader(const Node& root, Rules& rules) : root_(&root), rules_(&rules) {}

  // Adds a schema, and those that its $ref and allOf lead to.
  void add(AllOf& all, const Node& schema, std::size_t depth = 0);

  // The value of a keyword in each schema that has it, which must be of one of these types.
  std::vector<const Node*> find(const AllOf& all, std::string_view keyword, JsonTypes types);
  // The schemas under a keyword such as `propertyNames`, and those for the value of one key.
  AllOf under(const AllOf& all, std::string_view keyword);
  AllOf property(const AllOf& all, const std::string& key);
  std::vector<std::string> required(const AllOf& all);

  JsonTypes types(const AllOf& all);          // Those that `type` allows.
  JsonTypes implied_types(const AllOf& all);  // Those that the other keywords apply to.
  Count count(const AllOf& all, std::string_view min, std::string_view max);

  // The tightest bound from below or above, and whether it is exclusive. Null if there is none.
  std::pair<const Node*, bool> bound(const AllOf& all, bool from_below);

  // The values that `enum`, `const` and `type` all allow. Nothing if there is no `enum` or `const`.
  std::optional<std::vector<const Node*>> values(const AllOf& all);

  // True only if no value meets both. With `looks_inside`, required properties are compared too.
  bool are_disjoint(const AllOf& one, const AllOf& other, bool looks_inside = true);

  // Reports the keyword that has this value, or each use of a keyword, as not enforced.
  void mark_unenforced(const Node& value, std::string_view cause = {});
  void mark_unenforced(const AllOf& all, std::string_view keyword, std::string_view cause);
  // Reports something that the schema allows and the rules cannot produce.
  void mark_unreachable(std::string_view what, std::string_view cause);
  [[nodiscard]] const std::vector<std::string>& unenforced() const { return unenforced_; }

 private:
  const Node* member(const Node& object, std::string_view key);
  const Node& resolve(const Node& reference);
  bool has_assertions(const Node& schema);
  [[nodiscard]] std::string path_of(const Node& value) const;
  [[noreturn]] void refuse(const Node& value, std::string_view valid) const;

  const Node* root_;
  Rules* rules_;
  std::set<const Node*> marked_;
  std::vector<std::string> unenforced_;
};

}  // namespace nextok::grammar
