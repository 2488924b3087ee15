#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "grammar/automata/chars.h"
#include "grammar/schema/document.h"

// Which keywords assert something, and what values they take. Any other is an annotation. Each call
// takes a schema that is an object.
namespace nextok::grammar {

bool has_assertions(const Node& schema);

// The value of its $ref, if nothing else in it counts.
const Node* lone_reference(const Node& schema, const Document& document);

// The assertions of one schema. Its calls throw InputError for a malformed one.
class Keywords {
 public:
  Keywords(const Node& schema, const Document& document);

  // Null if the schema lacks it.
  [[nodiscard]] const Node* find(std::string_view keyword) const;
  // The types that they apply to.
  [[nodiscard]] JsonTypes implied_types() const { return implied_; }

  // Checks the keywords for these types, or with none those for any value. One for a type that the
  // schema rules out is never read, such as draft 3's `required: true` on a string.
  void check(JsonTypes types) const;

  // The bounds that a pair of keywords gives, such as minItems and maxItems.
  [[nodiscard]] Count count(std::string_view min, std::string_view max) const;

 private:
  using Entry = std::pair<std::string_view, const Node*>;

  const Document* document_;
  std::vector<Entry> entries_;
  JsonTypes implied_ = 0;
};

}  // namespace nextok::grammar
