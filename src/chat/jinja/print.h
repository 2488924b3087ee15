#pragma once

#include "chat/jinja/arguments.h"
#include "chat/jinja/value.h"

// Values as text. Strings keep their marks (see text.h) through quoting. Brackets, quotes and
// commas are marked as data, since a user can choose the shape of a value as well as its strings.
namespace nextok::chat::jinja {

Text to_text(const Value& value);  // Python's str().
Text to_repr(const Value& value);

// The `tojson` filter of transformers, which is json.dumps().
Value to_json(const Value& value, const Arguments& arguments);

}  // namespace nextok::chat::jinja
