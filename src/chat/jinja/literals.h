#pragma once

#include <cstddef>
#include <string_view>

#include "chat/jinja/value.h"

namespace nextok::chat::jinja {

struct Literal {
  Value value;
  std::size_t size;  // In the source.
};

// Each reads the literal that the source starts with. `a.0.1` holds no float.
Literal read_number(std::string_view source, bool may_be_float);
Literal read_string(std::string_view source);

}  // namespace nextok::chat::jinja
