#include "grammar/schema/value_set.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>

#include "grammar/automata/numbers.h"

namespace nextok::grammar {

bool TextSet::contains(std::string_view text) const {
  const auto characters = std::ranges::count_if(text, std::not_fn(base::is_continuation));
  return length.contains(static_cast<std::size_t>(characters)) &&
         (dfa == Dfa::any_text() || dfa->accepts(text));
}

const ObjectShape::Property* ObjectShape::find(std::string_view key) const {
  const auto found = std::ranges::find(properties, key, &Property::key);
  return found == properties.end() ? nullptr : &*found;
}

const ObjectShape::Keys& ObjectShape::others_with(std::string_view key) const {
  return *std::find_if(others.begin(), others.end() - 1,
                       [&](const Keys& each) { return each.keys.contains(key); });
}

ObjectShape::Property ObjectShape::property(const std::string& key) const {
  if (const Property* own = find(key)) {
    return *own;
  }
  const Keys& other = others_with(key);
  return {.key = key, .value = other.value, .is_evaluated = other.is_evaluated, .is_implied = true};
}

ValueSet ValueSet::of_types(JsonTypes types) {
  ValueSet set;
  if ((types & kNull) != 0) {
    set.constants.push_back(literal_node(nullptr));
  }
  if ((types & kBoolean) != 0) {
    set.constants.insert(set.constants.end(), {literal_node(false), literal_node(true)});
  }
  if ((types & kNumber) != 0) {
    set.numbers.push_back({(types & kFraction) != 0 ? any_number() : any_integer()});
  }
  set.strings.resize((types & kString) != 0 ? 1 : 0);
  set.arrays.resize((types & kArray) != 0 ? 1 : 0);
  set.objects.resize((types & kObject) != 0 ? 1 : 0);
  return set;
}

JsonTypes ValueSet::types() const {
  JsonTypes types = (strings.empty() ? 0 : kString) | (numbers.empty() ? 0 : kNumber) |
                    (arrays.empty() ? 0 : kArray) | (objects.empty() ? 0 : kObject);
  for (const Node* constant : constants) {
    types |= type_of(*constant);
  }
  return types;
}

void ValueSet::mean(JsonTypes types) {
  const auto intent_of = [&](JsonTypes type) {
    return (types & type) != 0 ? Intent::meant : Intent::incidental;
  };
  const auto mark = [&](auto& shapes, JsonTypes type) {
    std::ranges::for_each(shapes, [&](auto& shape) { shape.intent = intent_of(type); });
  };
  mark(strings, kString);
  mark(numbers, kNumber);
  mark(arrays, kArray);
  mark(objects, kObject);
  nulls = intent_of(kNull);
  booleans = intent_of(kBoolean);
}

void ValueSet::drop_incidental() {
  const auto is_incidental = [](const auto& shape) { return shape.intent == Intent::incidental; };
  std::erase_if(strings, is_incidental);
  std::erase_if(numbers, is_incidental);
  std::erase_if(arrays, is_incidental);
  std::erase_if(objects, is_incidental);
  std::erase_if(constants, [&](const Node* value) {
    return (value->is_null() && nulls == Intent::incidental) ||
           (value->is_boolean() && booleans == Intent::incidental);
  });
}

const Node* literal_node(const Node& value) {
  static const std::array<Node, 3> literals = {Node(nullptr), Node(false), Node(true)};
  return &*std::ranges::find(literals, value);
}

std::string decimal_of(const Node& number) {
  if (!number.is_number_float()) {
    return number.dump();
  }
  std::array<char, 400> text = {};  // A double has at most 309 digits, or 326 after the point.
  const double value = number.get<double>() + 0.0;  // The sum has no negative zero.
  return {
      text.data(),
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed).ptr};
}

}  // namespace nextok::grammar
