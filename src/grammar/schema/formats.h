#pragma once

#include <string_view>

#include "grammar/schema/value_set.h"

namespace nextok::grammar {

// The valid strings of a format, with its usual forms. An unknown format allows any string.
TextSet strings_of_format(std::string_view name);

}  // namespace nextok::grammar
