#pragma once

#include <cstddef>

#include "chat/jinja/value.h"

// Truth, equality, order and membership, as in Python.
namespace nextok::chat::jinja {

bool is_true(const Value& value);
bool equal(const Value& a, const Value& b);

// Negative, zero or positive. Fails for values that have no order.
int order(const Value& a, const Value& b);

bool contains(const Value& container, const Value& item);

bool is_hashable(const Value& value);
std::size_t hash(const Value& value);

}  // namespace nextok::chat::jinja
