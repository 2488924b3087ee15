#pragma once

#include <optional>

#include "chat/jinja/value.h"

namespace nextok::chat::jinja {

// The attribute that Python's object has under this name, if any. It is undefined where the sandbox
// hides it, and a function that refuses where it is a method that this engine lacks.
std::optional<Value> find_member(const Value& value, const Value& name);

}  // namespace nextok::chat::jinja
