#pragma once

#include <string_view>

#include "grammar/schema/value_set.h"

namespace nextok::grammar {

struct Format {
  TextSet strings = {};  // The valid ones, with their usual forms.
  bool is_exact = true;  // Otherwise they are only the usual ones.
};

// An unknown format allows any string.
Format format_named(std::string_view name);

}  // namespace nextok::grammar
