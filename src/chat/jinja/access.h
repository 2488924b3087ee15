#pragma once

#include <cstddef>
#include <optional>

#include "chat/jinja/value.h"

// Attributes, items and slices, as in Jinja's immutable sandbox.
namespace nextok::chat::jinja {

void require_defined(const Value& value);

bool is_iterable(const Value& value);
List iterate(const Value& value);
std::size_t length(const Value& value);
List pairs_of(const Dict& dict);

// `value.name` tries Python's attributes and then the items; `value[key]` does the reverse.
Value get_attribute(const Value& value, const Value& name);
Value get_item(const Value& value, const Value& key);
Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step);

// The attribute that Python's object has under this name, if any. It is undefined where the sandbox
// hides it, and a function that refuses where it is a method that this engine lacks.
std::optional<Value> find_member(const Value& value, const Value& name);

}  // namespace nextok::chat::jinja
