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
#include "json/text.h"

namespace nextok::grammar {

using Node = json::OrderedJson;

// Kinds of value, as bits.
inline constexpr unsigned kNull = 1;
inline constexpr unsigned kBoolean = 2;
inline constexpr unsigned kInteger = 4;
inline constexpr unsigned kFraction = 8;
inline constexpr unsigned kNumber = kInteger | kFraction;
inline constexpr unsigned kString = 16;
inline constexpr unsigned kArray = 32;
inline constexpr unsigned kObject = 64;
inline constexpr unsigned kAnyKind = 127;

unsigned kind_of(const Node& value);

// Schemas that one value must meet together, with $ref and allOf written out.
struct AllOf {
  std::vector<const Node*> schemas = {};
  std::set<const Node*> chosen = {};  // Each anyOf and oneOf of which a branch is among them.
  bool is_false = false;

  auto operator<=>(const AllOf&) const = default;
};

// Reads the keywords of one document. Its calls throw InputError for a malformed one.
class SchemaReader {
 public:
  SchemaReader(const Node& root, Rules& rules) : root_(&root), rules_(&rules) {}

  void add(AllOf& all, const Node& schema, std::size_t depth = 0);

  // The value of a keyword in each schema that has it, which must be of one of these kinds.
  std::vector<const Node*> find(const AllOf& all, std::string_view keyword, unsigned kinds);
  AllOf under(const AllOf& all, std::string_view keyword);
  AllOf property(const AllOf& all, const std::string& key);
  std::vector<std::string> required(const AllOf& all);

  unsigned kinds(const AllOf& all);          // That `type` allows.
  unsigned implied_kinds(const AllOf& all);  // That the other keywords speak of.
  Count count(const AllOf& all, std::string_view least, std::string_view most);

  // The tightest bound from below or above, and whether it is exclusive. Null if there is none.
  std::pair<const Node*, bool> bound(const AllOf& all, bool from_below);

  // What `enum`, `const` and `type` leave, if there is one of the first two.
  std::optional<std::vector<const Node*>> values(const AllOf& all);

  // True only if no value meets both.
  bool are_disjoint(const AllOf& one, const AllOf& other, bool looks_inside = true);

  // Names the keyword that has this value, or each use of a keyword, as not enforced.
  void set_aside(const Node& value, std::string_view cause = {});
  void set_aside(const AllOf& all, std::string_view keyword, std::string_view cause);
  // Names something that the schema allows and that cannot come.
  void leave_out(std::string_view what, std::string_view cause);
  [[nodiscard]] const std::vector<std::string>& unenforced() const { return unenforced_; }

 private:
  const Node* member(const Node& object, std::string_view key);
  const Node& resolve(const Node& reference);
  bool has_assertions(const Node& schema);
  [[nodiscard]] std::string path_of(const Node& value) const;
  [[noreturn]] void refuse(const Node& value, std::string_view valid) const;

  const Node* root_;
  Rules* rules_;
  std::set<const Node*> aside_;
  std::vector<std::string> unenforced_;
};

}  // namespace nextok::grammar
