#pragma once

#include <optional>
#include <string_view>

#include "chat/jinja/value.h"

namespace nextok::chat::jinja {

// Python's int() and float() of a string; none where those raise ValueError.
std::optional<Integer> parse_integer(std::string_view text, int base);
std::optional<double> parse_real(std::string_view text);

// int() of a number.
Value to_integer(const Value& number);

}  // namespace nextok::chat::jinja
