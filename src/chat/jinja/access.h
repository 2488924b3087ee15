#pragma once

#include <cstddef>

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

}  // namespace nextok::chat::jinja
