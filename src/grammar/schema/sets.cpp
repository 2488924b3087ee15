#include "grammar/schema/sets.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "grammar/automata/regex.h"
#include "grammar/schema/keywords.h"
#include "grammar/schema/reader.h"

namespace nextok::grammar {
namespace {

// A set needs its own values, or lies too deep. Below is_empty(), that only leaves it unsure.
class Recursion : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace

Sets::Sets(const Node& root, Budget& budget) : budget_(&budget), document_(root, budget) {
  add({.values = ValueSet::of_types(kAnyType)});
  add({.values = ValueSet()});
}

SetId Sets::add(Term term) {
  budget_->spend(8 + term.parts.size());
  terms_.push_back(std::move(term));
  return static_cast<SetId>(terms_.size() - 1);
}

SetId Sets::schema(const Node& node) {
  const Node* own = &node;
  // All plain references to a schema get its id, so that they share its work and its grammar.
  for (std::size_t links = 0; own->is_object() && links < kMaxNesting; ++links) {
    budget_->spend(1 + own->size() / 2);
    const Node* reference = lone_reference(*own, document_);
    if (reference == nullptr) {
      break;
    }
    own = &document_.resolve(*reference);
  }
  if (own->is_boolean()) {
    return own->get<bool>() ? kAnything : kNothing;
  }
  if (!own->is_object()) {
    document_.refuse(*own, "a schema");
  }
  const auto [found, is_new] = by_node_.try_emplace({own, Term::Kind::schema}, kAnything);
  if (is_new && has_assertions(*own)) {
    found->second = add({.kind = Term::Kind::schema, .node = own});
  }
  return found->second;
}

SetId Sets::constant(const Node& value) {
  const auto [found, is_new] = by_node_.try_emplace({&value, Term::Kind::constant});
  return is_new ? found->second = add({.kind = Term::Kind::constant, .node = &value})
                : found->second;
}

SetId Sets::both(SetId one, SetId other) {
  if (one == kNothing || other == kAnything || one == other) {
    return one;
  }
  if (other == kNothing || one == kAnything) {
    return other;
  }
  std::vector<SetId> parts;
  for (const SetId id : {one, other}) {
    const bool is_list = terms_[id].kind == Term::Kind::intersection;
    for (const SetId part : is_list ? terms_[id].parts : std::vector{id}) {
      budget_->spend(1 + parts.size() / 8);
      const auto opposite = negations_.find(part);
      if (opposite != negations_.end() && std::ranges::count(parts, opposite->second) != 0) {
        return kNothing;
      }
      parts.insert(parts.end(), std::ranges::count(parts, part) == 0 ? 1 : 0, part);
    }
  }
  const auto [found, is_new] = intersections_.try_emplace(parts);
  return is_new ? found->second = add({.parts = std::move(parts)}) : found->second;
}

SetId Sets::negation(SetId id) {
  if (id == kAnything || id == kNothing) {
    return id == kAnything ? kNothing : kAnything;
  }
  const auto [found, is_new] = negations_.try_emplace(id);
  if (is_new) {
    found->second = add({.kind = Term::Kind::negation, .parts = {id}});
    negations_[found->second] = id;
  }
  return found->second;
}

const ValueSet& Sets::values(SetId id) {
  Term& term = terms_[id];
  if (term.values) {
    return *term.values;
  }
  if (term.is_open || depth_ > kMaxNesting) {
    throw Recursion(fmt::format("{} refers to itself, or lies behind more than {} references",
                                term.node == nullptr ? "a schema" : document_.path_of(*term.node),
                                kMaxNesting));
  }
  term.is_open = true;
  ++depth_;
  try {
    term.values = work_out(term);
  } catch (...) {
    term.is_open = false;
    --depth_;
    throw;
  }
  term.is_open = false;
  --depth_;
  return *term.values;
}

ValueSet Sets::work_out(const Term& term) {
  switch (term.kind) {
    case Term::Kind::schema:
      return read_schema(*term.node, *this);
    case Term::Kind::constant:
      return values_of_constant(*term.node);
    case Term::Kind::negation:
      return subtract(values(kAnything), values(term.parts[0]));
    case Term::Kind::intersection:
      break;
  }
  // Subtracting from what is left is far cheaper than negating first.
  ValueSet set = values(kAnything);
  for (const bool negates : {false, true}) {
    for (const SetId part : term.parts) {
      if ((terms_[part].kind == Term::Kind::negation) == negates && !set.is_empty()) {
        set = negates ? subtract(std::move(set), values(negation(part)))
                      : intersect(set, values(part));
      }
    }
  }
  return set;
}

bool Sets::is_empty(SetId id) {
  if (!terms_[id].values && (terms_[id].is_open || terms_[id].is_recursive)) {
    return false;
  }
  try {
    return values(id).is_empty() && values(id).narrowed == nullptr;
  } catch (const Recursion&) {
    budget_->spend(100);
    terms_[id].is_recursive = true;
    return false;
  }
}

ValueSet Sets::values_of_constant(const Node& value) {
  budget_->spend(4 + value.size());
  ValueSet set;
  if (value.is_array()) {
    ArrayShape& shape = set.arrays.emplace_back();
    shape.count = {value.size(), value.size()};
    for (const Node& item : value) {
      shape.tuple.push_back(constant(item));
    }
  } else if (value.is_object()) {
    ObjectShape& shape = set.objects.emplace_back();
    shape.others[0].value = kNothing;
    for (auto member = value.begin(); member != value.end(); ++member) {
      shape.properties.push_back({member.key(), constant(*member), true});
    }
  } else if (value.is_null() || value.is_boolean()) {
    set.constants = {literal_node(value)};
  } else {
    const auto [found, is_new] = constants_.try_emplace(
        value.is_string() ? '"' + value.get<std::string>() : decimal_of(value), &value);
    budget_->spend(found->first.size() / 4);
    constant_bytes_ += is_new ? found->first.size() : 0;
    if (constant_bytes_ > kMaxConstantBytes) {
      throw InputError(fmt::format("its constants come to more than {} bytes", kMaxConstantBytes));
    }
    set.constants = {found->second};
  }
  set.mean(kAnyType);
  return set;
}

DfaPtr Sets::pattern(std::string_view text) {
  if (const auto found = patterns_.find(text); found != patterns_.end()) {
    return found->second;
  }
  DfaPtr dfa = dfa_of_regex(text, Anchoring::anywhere, *budget_);
  return patterns_[text] = std::move(dfa);
}

}  // namespace nextok::grammar
