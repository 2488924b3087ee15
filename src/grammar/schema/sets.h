#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "grammar/schema/value_set.h"

namespace nextok::grammar {

// The sets of values of one document, and their algebra. Every combining keyword is written in it:
// `if` is (if and then) or (else without if).
//
// Its calls throw InputError for a malformed schema or one past a limit, and Unenforceable where
// a result would be too complex.
class Sets {
 public:
  Sets(const Node& root, Budget& budget);

  Document& document() { return document_; }
  Budget& budget() { return *budget_; }

  // These only name a set.
  SetId schema(const Node& node);
  SetId constant(const Node& value);
  SetId both(SetId one, SetId other);
  SetId negation(SetId id);

  const ValueSet& values(SetId id);
  ValueSet values_of_constant(const Node& value);
  // True only if it is sure. A set that is still being worked out may have values.
  bool is_empty(SetId id);
  DfaPtr pattern(std::string_view text);

  // algebra.cpp.
  bool contains(const ValueSet& set, const Node* constant);
  ValueSet intersect(const ValueSet& one, const ValueSet& other);
  ValueSet subtract(ValueSet from, const ValueSet& other);
  // Leaves out the objects of `from` that have a key which it does not name, and `other` requires.
  // That needs one shape, where each way to break `other` would need its own.
  ValueSet avoid(ValueSet from, const ValueSet& other);
  // Where the exact set has too many objects, each branch avoids the others, and it is narrowed.
  ValueSet exactly_one(std::span<const ValueSet> branches, const Node& keyword);
  ValueSet unite(std::vector<ValueSet> sets);
  std::optional<TextSet> intersect(const TextSet& one, const TextSet& other);
  std::optional<ArrayShape> intersect(const ArrayShape& one, const ArrayShape& other);
  std::optional<ObjectShape> intersect(const ObjectShape& one, const ObjectShape& other);
  std::vector<TextSet> subtract(const TextSet& from, const TextSet& other);
  // The strings of a set, constants included, as texts that do not overlap.
  std::vector<TextSet> disjoint_strings(const ValueSet& set);
  template <class Shape>
  std::vector<Shape> subtract(std::vector<Shape> from, const std::vector<Shape>& others);

 private:
  struct Term {
    enum class Kind : std::uint8_t { schema, constant, intersection, negation };

    Kind kind = Kind::intersection;
    const Node* node = nullptr;
    std::vector<SetId> parts = {};
    std::optional<ValueSet> values = {};
    bool is_open = false;       // It is being worked out.
    bool is_recursive = false;  // is_empty() could not tell.
  };

  SetId add(Term term);
  ValueSet work_out(const Term& term);
  template <class Shape>
  std::vector<Shape> intersect(const std::vector<Shape>& one, const std::vector<Shape>& other);
  std::vector<TextSet> as_texts(const ValueSet& set, JsonTypes type,
                                const std::vector<TextSet>& within);
  std::vector<ArrayShape> subtract(const ArrayShape& from, const ArrayShape& other);
  std::vector<ObjectShape> subtract(const ObjectShape& from, const ObjectShape& other);
  bool simplify(ArrayShape& shape);
  bool may_have(const ObjectShape& shape, const ObjectShape::Witness& witness);

  Budget* budget_;
  Document document_;
  std::deque<Term> terms_;
  std::map<std::pair<const Node*, Term::Kind>, SetId> by_node_;
  std::map<std::vector<SetId>, SetId> intersections_;
  std::map<SetId, SetId> negations_;
  std::unordered_map<std::string, const Node*> constants_;
  std::size_t constant_bytes_ = 0;
  std::map<std::string_view, DfaPtr> patterns_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, DfaPtr> products_;
  std::size_t depth_ = 0;
};

}  // namespace nextok::grammar
