#include <fmt/format.h>

#include <algorithm>

#include "grammar/schema/builder.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxWitnesses = 16;
// A set with this many keys is taken to have enough for any reply.
constexpr std::size_t kPlenty = 100'000;

}  // namespace

std::vector<NodeId> Builder::objects(const ObjectShape& shape, const Notation& notation) {
  if (shape.witnesses.size() > kMaxWitnesses) {
    throw Unenforceable("it is too complex: an object must break too many other schemas");
  }
  std::vector<NodeId> nodes;
  if (shape.witnesses.empty()) {
    nodes.push_back(object(shape, {}, notation));
  } else {
    has_witnesses_ = true;
    add_objects(shape, {}, notation, nodes);
  }
  return nodes;
}

// Adds an object for each way to choose the keys that are the shape's witnesses. `witnesses` has
// those so far that are not named.
void Builder::add_objects(ObjectShape shape, std::vector<ObjectShape::Keys> witnesses,
                          const Notation& notation, std::vector<NodeId>& nodes) {
  budget_->spend(4 + 2 * shape.properties.size());
  if (shape.witnesses.empty()) {
    nodes.push_back(object(shape, witnesses, notation));
    return;
  }
  const ObjectShape::Witness witness = std::move(shape.witnesses.back());
  shape.witnesses.pop_back();
  const auto is_sure = [&](const auto& each) {
    return sets_.is_empty(sets_.both(each.value, sets_.negation(witness.value)));
  };
  // A key that must come anyway may settle it.
  if (std::ranges::any_of(shape.properties, [&](const ObjectShape::Property& each) {
        return each.is_required && witness.may_be(each.key) && is_sure(each);
      })) {
    add_objects(std::move(shape), std::move(witnesses), notation, nodes);
    return;
  }
  for (const std::string& key : witness.except) {
    if (shape.find(key) == nullptr) {
      shape.properties.push_back(shape.property(key));
    }
  }
  for (ObjectShape::Property& each : shape.properties) {
    const SetId value = sets_.both(each.value, witness.value);
    if (witness.may_be(each.key) && !sets_.is_empty(value)) {
      const ObjectShape::Property before = std::exchange(each, {each.key, value, true});
      add_objects(shape, witnesses, notation, nodes);
      each = before;
    }
  }
  for (const ObjectShape::Keys& each : shape.others) {
    const std::optional<TextSet> keys = sets_.intersect(each.keys, witness.keys);
    const SetId value = sets_.both(each.value, witness.value);
    if (!keys || sets_.is_empty(value)) {
      continue;
    }
    const bool is_met = std::ranges::any_of(witnesses, [&](const ObjectShape::Keys& earlier) {
      return earlier.keys.dfa == keys->dfa && earlier.keys.length == keys->length &&
             is_sure(earlier);
    });
    std::vector<ObjectShape::Keys> more = witnesses;
    more.insert(more.end(), is_met ? 0 : 1, {*keys, value});
    add_objects(shape, std::move(more), notation, nodes);
  }
}

NodeId Builder::object(const ObjectShape& shape, const std::vector<ObjectShape::Keys>& witnesses,
                       const Notation& notation) {
  if (shape.properties.size() > kMaxKeys) {
    throw InputError(fmt::format("an object has more than {} properties", kMaxKeys));
  }
  budget_->spend(8 + 4 * shape.properties.size());
  Object object = {.count = shape.count, .is_ordered = !options_.any_order, .punctuation = braces_};
  add_named(shape, notation, object);
  for (const ObjectShape::Keys& witness : witnesses) {
    if (!add_set(shape, witness, true, notation, object)) {
      return choice({});
    }
  }
  std::size_t declared = object.named;
  const auto add_sets = [&](bool is_declared) {
    for (const ObjectShape::Keys& set : shape.others) {
      if (set.value != kNothing && set.is_declared == is_declared &&
          add_set(shape, set, false, notation, object)) {
        declared += object.slots.back().capacity;
      }
    }
  };
  add_sets(true);
  // An object that declares keys gets no others, unless it needs more than it declares.
  if (options_.allows_all || declared < std::max<std::size_t>(shape.count.min, 1)) {
    add_sets(false);
  }
  return program_->add(std::move(object));
}

void Builder::add_named(const ObjectShape& shape, const Notation& notation, Object& object) {
  Words keys;
  for (const auto& [key, value, is_required, is_evaluated, is_implied] : shape.properties) {
    budget_->spend(key.size() / 8);
    bool has_slot = is_required || (value != kNothing && (!is_implied || options_.allows_all));
    if (has_slot && !notation.keys.contains(key)) {
      const std::string shown = json::excerpt(key);
      if (is_required) {
        throw InputError(
            fmt::format("it requires the key {}, which {} cannot write", shown, notation.name));
      }
      sets_.document().mark_unreachable("the key " + shown,
                                        fmt::format("{} cannot write it", notation.name));
      has_slot = false;
    }
    keys.words.push_back({spelling(key), has_slot ? object.named++ : kNone});
    if (has_slot) {
      object.slots.push_back({notation.value(&key, value), is_required});
    }
  }
  std::ranges::sort(keys.words);
  for (std::uint32_t index = 0; index < keys.words.size(); ++index) {
    if (keys.words[index].slot != kNone) {
      object.slots[keys.words[index].slot].word = index;
    }
  }
  object.named_keys = program_->add(std::move(keys));
}

// False if the set has too few keys. A required one must never run out.
bool Builder::add_set(const ObjectShape& shape, const ObjectShape::Keys& set, bool is_required,
                      const Notation& notation, Object& object) {
  const std::optional<TextSet> keys = sets_.intersect(set.keys, notation.keys);
  if (!keys) {
    return false;
  }
  const NodeId node =
      text(*keys, Quoting::json,
           {.follow = ByteSet(":"), .is_compared = true, .except = object.named_keys});
  const std::size_t enough = std::max(kPlenty, shape.count.min + kMaxKeys);
  const std::size_t all =
      keys->is_any() ? enough : program_->get<Text>(node).lexer->count_texts(enough, *budget_);
  const auto named =
      static_cast<std::size_t>(std::ranges::count_if(shape.properties, [&](const auto& each) {
        return all < enough && keys->contains(each.key);
      }));
  if (all <= named || (is_required && all < enough)) {
    return false;
  }
  object.slots.push_back({.value = notation.value(nullptr, set.value),
                          .is_required = is_required,
                          .keys = node,
                          .capacity = is_required ? 1 : all - named});
  return true;
}

}  // namespace nextok::grammar
