#pragma once

#include <cstdint>

#include "chat/jinja/value.h"

namespace nextok::chat::jinja {

enum class Operator : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  modulo,
  power,
  concatenate,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  in,
  not_in,
};

// `a OP b`, as in Python.
Value operate(Operator op, const Value& a, const Value& b);

// `-value` or `+value`.
Value with_sign(const Value& value, int sign);

}  // namespace nextok::chat::jinja
