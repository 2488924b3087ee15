// Intersection, union and difference of sets of values.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "grammar/automata/numbers.h"
#include "grammar/schema/sets.h"

namespace nextok::grammar {
namespace {

template <class Shape>
void append(std::vector<Shape>& to, std::vector<Shape> more) {
  if (to.size() + more.size() > kMaxAlternatives) {
    throw Unenforceable(
        fmt::format("it is too complex: a value has more than {} alternatives", kMaxAlternatives));
  }
  std::ranges::move(more, std::back_inserter(to));
}

template <class Shape>
void append(std::vector<Shape>& to, std::optional<Shape> more) {
  if (more) {
    std::vector<Shape> one;
    one.push_back(std::move(*more));
    append(to, std::move(one));
  }
}

// Of some sets: the values that are in any, and those that are in exactly one.
struct Coverage {
  ValueSet any;
  ValueSet once;
};

Coverage coverage_of(std::span<const ValueSet> branches, bool is_exact, Sets& sets) {
  if (branches.size() <= 1) {
    return branches.empty() ? Coverage() : Coverage{branches[0], branches[0]};
  }
  Coverage first = coverage_of(branches.first(branches.size() / 2), is_exact, sets);
  Coverage second = coverage_of(branches.subspan(branches.size() / 2), is_exact, sets);
  const auto without = [&](ValueSet& from, const ValueSet& other) {
    return is_exact ? sets.subtract(std::move(from), other) : sets.avoid(std::move(from), other);
  };
  ValueSet once = sets.unite({without(first.once, second.any), without(second.once, first.any)});
  constexpr std::size_t kMaxExtraObjects = 48;
  if (is_exact && once.objects.size() >
                      first.any.objects.size() + second.any.objects.size() + kMaxExtraObjects) {
    throw Unenforceable("it is slow to follow");
  }
  return {sets.unite({std::move(first.any), std::move(second.any)}), std::move(once)};
}

}  // namespace

ValueSet Sets::intersect(const ValueSet& one, const ValueSet& other) {
  ValueSet set = {.strings = intersect(one.strings, other.strings),
                  .numbers = intersect(one.numbers, other.numbers),
                  .arrays = intersect(one.arrays, other.arrays),
                  .objects = intersect(one.objects, other.objects),
                  .nulls = std::max(one.nulls, other.nulls),
                  .booleans = std::max(one.booleans, other.booleans),
                  .narrowed = one.narrowed};
  set.note_narrowed(other.narrowed);
  for (const auto& [from, within] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    for (const Node* constant : from->constants) {
      set.constants.insert(set.constants.end(), contains(*within, constant) ? 1 : 0, constant);
    }
  }
  sort_unique(set.constants);
  return set;
}

ValueSet Sets::subtract(ValueSet from, const ValueSet& other) {
  if (other.narrowed != nullptr) {
    document_.mark_unenforced(*other.narrowed, "it is too complex to be negated");
  }
  std::erase_if(from.constants, [&](const Node* constant) { return contains(other, constant); });
  from.strings = subtract(std::move(from.strings), other.strings);
  from.strings = subtract(from.strings, as_texts(other, kString, from.strings));
  from.numbers = subtract(std::move(from.numbers), other.numbers);
  from.numbers = subtract(from.numbers, as_texts(other, kNumber, from.numbers));
  from.arrays = subtract(std::move(from.arrays), other.arrays);
  from.objects = subtract(std::move(from.objects), other.objects);
  return from;
}

ValueSet Sets::avoid(ValueSet from, const ValueSet& other) {
  for (ObjectShape& shape : from.objects) {
    for (const ObjectShape& rival : other.objects) {
      budget_->spend(1 + rival.properties.size() * shape.properties.size() / 16);
      const auto key = std::ranges::find_if(rival.properties, [&](const auto& each) {
        return each.is_required && !each.is_implied && shape.is_foreign(each.key);
      });
      if (key != rival.properties.end() && intersect(shape, rival)) {
        shape =
            intersect(shape,
                      {.properties = {{.key = key->key, .value = kNothing, .is_implied = true}}})
                .value_or(shape);
      }
    }
  }
  return subtract(std::move(from), other);
}

ValueSet Sets::exactly_one(std::span<const ValueSet> branches, const Node& keyword) {
  try {
    return coverage_of(branches, true, *this).once;
  } catch (const Unenforceable&) {
    ValueSet set = coverage_of(branches, false, *this).once;
    set.narrowed = &keyword;
    return set;
  }
}

ValueSet Sets::unite(std::vector<ValueSet> sets) {
  ValueSet all = {.nulls = Intent::incidental, .booleans = Intent::incidental};
  for (ValueSet& set : sets) {
    budget_->spend(1 + set.constants.size() / 8);
    const JsonTypes types = set.types();
    const auto add_intent = [&](Intent& sum, Intent own, JsonTypes type) {
      if ((types & type) != 0 && own != Intent::incidental) {
        sum = sum == Intent::meant ? sum : own;
      }
    };
    add_intent(all.nulls, set.nulls, kNull);
    add_intent(all.booleans, set.booleans, kBoolean);
    all.note_narrowed(set.narrowed);
    all.constants.insert(all.constants.end(), set.constants.begin(), set.constants.end());
    append(all.strings, std::move(set.strings));
    append(all.numbers, std::move(set.numbers));
    append(all.arrays, std::move(set.arrays));
    append(all.objects, std::move(set.objects));
  }
  sort_unique(all.constants);
  return all;
}

template <class Shape>
std::vector<Shape> Sets::intersect(const std::vector<Shape>& one, const std::vector<Shape>& other) {
  std::vector<Shape> shapes;
  for (const Shape& first : one) {
    for (const Shape& second : other) {
      append(shapes, intersect(first, second));
    }
  }
  return shapes;
}

template <class Shape>
std::vector<Shape> Sets::subtract(std::vector<Shape> from, const std::vector<Shape>& others) {
  for (const Shape& other : others) {
    for (Shape& shape : std::exchange(from, {})) {
      if (intersect(shape, other)) {
        append(from, subtract(shape, other));
      } else {
        append(from, std::optional(std::move(shape)));
      }
    }
  }
  return from;
}

template std::vector<TextSet> Sets::subtract(std::vector<TextSet>, const std::vector<TextSet>&);

bool Sets::contains(const ValueSet& set, const Node* constant) {
  budget_->spend(1);
  if (std::ranges::binary_search(set.constants, constant)) {
    return true;
  }
  const bool is_number = constant->is_number();
  const std::vector<TextSet>& texts = is_number ? set.numbers : set.strings;
  if (texts.empty() || (!is_number && !constant->is_string())) {
    return false;
  }
  const std::string text = is_number ? decimal_of(*constant) : constant->get<std::string>();
  budget_->spend(texts.size() * (1 + text.size() / 8));
  return std::ranges::any_of(texts, [&](const TextSet& each) { return each.contains(text); });
}

// The constants of one type that are also in `within`.
std::vector<TextSet> Sets::as_texts(const ValueSet& set, JsonTypes type,
                                    const std::vector<TextSet>& within) {
  std::vector<TextSet> texts;
  std::vector<std::string> strings;
  const ValueSet wanted = {.strings = within, .numbers = within};
  for (const Node* constant : set.constants) {
    if (within.empty() || (type_of(*constant) & type) == 0 || !contains(wanted, constant)) {
      continue;
    }
    if (type == kString) {
      strings.push_back(constant->get<std::string>());
    } else {
      texts.push_back({numbers_compared({.equal = true}, decimal_of(*constant), *budget_)});
    }
  }
  if (!strings.empty()) {
    texts.push_back({dfa_of_texts(std::move(strings), *budget_)});
  }
  return texts;
}

std::vector<TextSet> Sets::disjoint_strings(const ValueSet& set) {
  std::vector<TextSet> overlapping = as_texts(set, kString, {TextSet()});
  append(overlapping, set.strings);
  std::vector<TextSet> texts;
  for (const TextSet& each : overlapping) {
    append(texts, subtract(std::vector{each}, texts));
  }
  return texts;
}

std::optional<TextSet> Sets::intersect(const TextSet& one, const TextSet& other) {
  budget_->spend(1);
  TextSet set = {one.dfa == any_number() ? other.dfa : one.dfa,
                 intersection(one.length, other.length), one.usual ? one.usual : other.usual};
  if (one.dfa != any_number() && other.dfa != any_number() && !set.length.is_empty()) {
    DfaPtr& known = products_[{one.dfa->id(), other.dfa->id()}];
    set.dfa = known = known ? known : intersection(one.dfa, other.dfa, *budget_);
  }
  set.intent = std::max(one.intent, other.intent);
  const TextSet& format = one.usual ? one : other;
  set.is_whole_format = format.is_whole_format && set.dfa == format.dfa;
  return set.is_empty() ? std::nullopt : std::optional(set);
}

std::vector<TextSet> Sets::subtract(const TextSet& from, const TextSet& other) {
  std::vector<TextSet> texts;
  if (from.dfa != other.dfa && other.dfa != Dfa::any_text()) {
    TextSet outside = {difference(from.dfa, other.dfa, *budget_), from.length, from.usual, false,
                       from.intent};
    texts.insert(texts.end(), outside.is_empty() ? 0 : 1, outside);
  }
  for (const Count length : complement(other.length)) {
    append(texts, intersect(from, TextSet{other.dfa, length}));
  }
  return texts;
}

std::optional<ArrayShape> Sets::intersect(const ArrayShape& one, const ArrayShape& other) {
  ArrayShape shape = {.others = both(one.others, other.others),
                      .contains = one.contains,
                      .count = intersection(one.count, other.count),
                      .unique = one.unique != nullptr ? one.unique : other.unique,
                      .evaluated = std::max(one.evaluated, other.evaluated),
                      .matched = one.matched,
                      .intent = std::max(one.intent, other.intent)};
  shape.matched.insert(shape.matched.end(), other.matched.begin(), other.matched.end());
  shape.contains.insert(shape.contains.end(), other.contains.begin(), other.contains.end());
  for (std::size_t index = 0; index < std::max(one.tuple.size(), other.tuple.size()); ++index) {
    shape.tuple.push_back(both(one.item(index), other.item(index)));
  }
  budget_->spend(4 + (1 + shape.tuple.size()) * (1 + shape.contains.size()));
  return simplify(shape) ? std::optional(std::move(shape)) : std::nullopt;
}

// Turns what it can into a count of items. False if the shape is sure to have no array.
bool Sets::simplify(ArrayShape& shape) {
  for (std::size_t index = 0; index <= shape.tuple.size() && index < shape.count.limit(); ++index) {
    if (index < shape.count.min ? is_empty(shape.item(index)) : shape.item(index) == kNothing) {
      shape.count.max = index;
    }
  }
  std::erase_if(shape.contains, [&](const ArrayShape::Contains& each) {
    if (each.from < shape.tuple.size()) {
      return false;
    }
    if (each.from >= shape.count.limit() || is_empty(both(shape.others, each.value))) {
      shape.count = each.count.contains(0) ? shape.count : Count{1, 0};
      return true;
    }
    if (!is_empty(both(shape.others, negation(each.value)))) {
      return false;
    }
    shape.count = intersection(
        shape.count, {each.count.min == 0 ? 0 : each.from + each.count.min,
                      each.count.max ? std::optional(each.from + *each.count.max) : std::nullopt});
    return true;
  });
  return !shape.count.is_empty();
}

// One shape for each way to break `other`.
std::vector<ArrayShape> Sets::subtract(const ArrayShape& from, const ArrayShape& other) {
  if (other.unique != nullptr && from.unique == nullptr &&
      intersection(from.count, other.count).limit() > 1) {
    document_.mark_unenforced(*other.unique, "it is negated");
    return {from};
  }
  std::vector<ArrayShape> shapes;
  const auto add_way = [&](const ArrayShape& way) { append(shapes, intersect(from, way)); };
  for (const Count count : complement(other.count)) {
    add_way({.count = count});
  }
  for (std::size_t index = 0; index < other.tuple.size(); ++index) {
    ArrayShape way = {.tuple = std::vector(index, kAnything), .count = {index + 1}};
    way.tuple.push_back(negation(other.tuple[index]));
    add_way(way);
  }
  if (other.others != kAnything) {
    add_way({.contains = {{other.tuple.size(), negation(other.others), {1}}}});
  }
  for (const ArrayShape::Contains& each : other.contains) {
    for (const Count count : complement(each.count)) {
      add_way({.contains = {{each.from, each.value, count}}});
    }
  }
  return shapes;
}

std::optional<ObjectShape> Sets::intersect(const ObjectShape& one, const ObjectShape& other) {
  budget_->spend(4 + one.properties.size() + other.properties.size() +
                 one.properties.size() * other.properties.size() / 16);
  ObjectShape shape = {.others = {},
                       .witnesses = one.witnesses,
                       .count = intersection(one.count, other.count),
                       .intent = std::max(one.intent, other.intent)};
  std::size_t required = 0;
  const auto add_property = [&](ObjectShape::Property own, const ObjectShape::Property& more) {
    own.value = both(own.value, more.value);
    own.is_required = own.is_required || more.is_required;
    own.is_evaluated = own.is_evaluated || more.is_evaluated;
    own.is_implied = own.is_implied && more.is_implied;
    required += own.is_required ? 1 : 0;
    const bool is_possible = !own.is_required || !is_empty(own.value);
    shape.properties.push_back(std::move(own));
    return is_possible;
  };
  for (const ObjectShape::Property& own : one.properties) {
    if (!add_property(own, other.property(own.key))) {
      return std::nullopt;
    }
  }
  for (const ObjectShape::Property& own : other.properties) {
    if (one.find(own.key) == nullptr && !add_property(one.property(own.key), own)) {
      return std::nullopt;
    }
  }
  for (const ObjectShape::Keys& first : one.others) {
    for (const ObjectShape::Keys& second : other.others) {
      if (const std::optional<TextSet> keys = intersect(first.keys, second.keys)) {
        append(shape.others,
               std::optional(ObjectShape::Keys{*keys, both(first.value, second.value),
                                               first.is_evaluated || second.is_evaluated,
                                               first.is_declared || second.is_declared}));
      }
    }
  }
  shape.witnesses.insert(shape.witnesses.end(), other.witnesses.begin(), other.witnesses.end());
  const bool is_possible =
      !intersection(shape.count, {required}).is_empty() &&
      std::ranges::all_of(shape.witnesses, [&](const auto& each) { return may_have(shape, each); });
  return is_possible ? std::optional(std::move(shape)) : std::nullopt;
}

bool Sets::may_have(const ObjectShape& shape, const ObjectShape::Witness& witness) {
  budget_->spend(1 + witness.except.size() * (8 + shape.properties.size()) / 16);
  return std::ranges::any_of(shape.others,
                             [&](const ObjectShape::Keys& each) {
                               return intersect(each.keys, witness.keys) &&
                                      !is_empty(both(each.value, witness.value));
                             }) ||
         std::ranges::any_of(shape.properties, [&](const ObjectShape::Property& each) {
           return witness.may_be(each.key) && !is_empty(both(each.value, witness.value));
         });
}

// One shape for each way to break `other`.
std::vector<ObjectShape> Sets::subtract(const ObjectShape& from, const ObjectShape& other) {
  std::vector<ObjectShape> shapes;
  const auto add_way = [&](const ObjectShape& way) { append(shapes, intersect(from, way)); };
  for (const Count count : complement(other.count)) {
    add_way({.count = count});
  }
  std::vector<std::string> named;
  for (const ObjectShape::Property& each : other.properties) {
    named.push_back(each.key);
    budget_->spend(1 + from.properties.size() / 16);
    const ObjectShape::Property own = from.property(each.key);
    const SetId wrong = negation(each.value);
    const bool may_be_wrong = !is_empty(both(own.value, wrong));
    if (may_be_wrong || (each.is_required && !own.is_required)) {
      // A required key is broken by its absence too, so one shape stands for both ways.
      add_way({.properties = {
                   {each.key, may_be_wrong ? wrong : kNothing, !each.is_required, false, true}}});
    }
  }
  for (const ObjectShape::Keys& each : other.others) {
    if (each.value != kAnything) {
      add_way({.witnesses = {{each.keys, named, negation(each.value)}}});
    }
  }
  for (const ObjectShape::Witness& witness : other.witnesses) {
    ObjectShape way = {.others = {{witness.keys, negation(witness.value)}}};
    for (const TextSet& rest : subtract(TextSet(), witness.keys)) {
      way.others.push_back({rest});
    }
    for (const std::string& key : witness.except) {
      way.properties.push_back({.key = key, .is_implied = true});
    }
    add_way(way);
  }
  return shapes;
}

}  // namespace nextok::grammar
