#pragma once

// The JSON values that meet a schema, by type. Each list is a union. The sets are exact, so they
// can be negated; what a reply should rather not write is left out only when the grammar is built.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "grammar/automata/dfa.h"
#include "grammar/schema/document.h"

namespace nextok::grammar {

// Names a set that is worked out only when it is needed, which is how a schema can hold itself.
using SetId = std::uint32_t;
inline constexpr SetId kAnything = 0;
inline constexpr SetId kNothing = 1;

// Whether a schema is about a type. {"minLength": 1} allows any array too, but only incidentally,
// and by default a reply writes no such value. An intersection has the greater of two.
enum class Intent : std::uint8_t { none, incidental, meant };

// Strings, or the decimal texts of numbers.
struct TextSet {
  DfaPtr dfa = Dfa::any_text();
  Count length = {};
  DfaPtr usual = {};             // The usual forms of its format, if it has one.
  bool is_whole_format = false;  // `dfa` is that format's own, and so has all of `usual`.
  Intent intent = Intent::none;

  [[nodiscard]] bool is_empty() const {
    return dfa->is_empty() || length.is_empty() || dfa->distance(Dfa::kStart) > length.limit();
  }
  [[nodiscard]] bool is_any() const { return dfa == Dfa::any_text() && length == Count(); }
  [[nodiscard]] bool contains(std::string_view text) const;
};

struct ArrayShape {
  // So many of the items from an index on are in a set.
  struct Contains {
    std::size_t from = 0;
    SetId value = kAnything;
    Count count = {};
    const Node* keyword = nullptr;  // Null if a negation asks for it.
  };

  [[nodiscard]] SetId item(std::size_t index) const {
    return index < tuple.size() ? tuple[index] : others;
  }

  std::vector<SetId> tuple = {};
  SetId others = kAnything;
  std::vector<Contains> contains = {};
  Count count = {};
  const Node* unique = nullptr;  // The keyword, if items must differ.
  // unevaluatedItems leaves alone so many first items, and those that `contains` has matched.
  std::size_t evaluated = 0;
  std::vector<SetId> matched = {};
  Intent intent = Intent::none;
};

struct ObjectShape {
  struct Property {
    std::string key;
    SetId value = kAnything;
    bool is_required = false;
    bool is_evaluated = false;  // unevaluatedProperties leaves it alone.
    bool is_implied = false;    // Only a negated schema names it.
  };

  struct Keys {
    TextSet keys = {};
    SetId value = kAnything;
    bool is_evaluated = false;
    bool is_declared = false;  // By patternProperties.
  };

  // Some key of a set, other than these, has a value of a set. A negation asks for that.
  struct Witness {
    TextSet keys;
    std::vector<std::string> except;
    SetId value = kAnything;

    [[nodiscard]] bool may_be(const std::string& key) const {
      return keys.contains(key) && std::ranges::count(except, key) == 0;
    }
  };

  [[nodiscard]] const Property* find(std::string_view key) const;
  [[nodiscard]] const Keys& others_with(std::string_view key) const;
  [[nodiscard]] bool is_foreign(std::string_view key) const {
    const Property* own = find(key);
    return own == nullptr || (own->is_implied && !own->is_required);
  }
  // A key's own entry, or one made from `others`.
  [[nodiscard]] Property property(const std::string& key) const;

  std::vector<Property> properties = {};
  std::vector<Keys> others = {Keys()};  // For keys that are not named. Each key is in one of these.
  std::vector<Witness> witnesses = {};
  Count count = {};
  Intent intent = Intent::none;
};

struct ValueSet {
  static ValueSet of_types(JsonTypes types);

  [[nodiscard]] bool has_only_constants() const {
    return strings.empty() && numbers.empty() && arrays.empty() && objects.empty();
  }
  [[nodiscard]] bool is_empty() const { return constants.empty() && has_only_constants(); }
  [[nodiscard]] JsonTypes types() const;
  // Marks these types as meant, and the others as incidental.
  void mean(JsonTypes types);
  void drop_incidental();
  void note_narrowed(const Node* keyword) { narrowed = narrowed != nullptr ? narrowed : keyword; }

  // Sorted. Scalars only, and equal ones are the same node.
  std::vector<const Node*> constants = {};
  std::vector<TextSet> strings = {};
  std::vector<TextSet> numbers = {};
  std::vector<ArrayShape> arrays = {};
  std::vector<ObjectShape> objects = {};

  Intent nulls = Intent::none;
  Intent booleans = Intent::none;
  // A keyword that had to be read more strictly than it is, so that the set cannot be negated.
  const Node* narrowed = nullptr;
};

// The one node for each of null, true and false.
const Node* literal_node(const Node& value);

// A number with no exponent and no needless zeros.
std::string decimal_of(const Node& number);

}  // namespace nextok::grammar
