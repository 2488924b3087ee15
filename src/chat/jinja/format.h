#pragma once

#include "chat/jinja/arguments.h"
#include "chat/jinja/value.h"

namespace nextok::chat::jinja {

// Python's `pattern % values` and `pattern.format(...)`, in their common forms.
Text format_percent(const Text& pattern, const Value& values);
Text format_braces(const Text& pattern, const Arguments& arguments);

}  // namespace nextok::chat::jinja
