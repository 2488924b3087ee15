#pragma once

#include <string_view>
#include <vector>

#include "grammar/rules/rules.h"

namespace nextok::grammar {

// A whole text must match this symbol, or with `is_negated` must not.
struct Condition {
  Symbol symbol;
  bool is_negated = false;
};

// What a text must meet for a search with this ECMAScript expression to succeed: one condition, and
// one more for each lookahead after a leading ^. Throws InputError for syntax that is not
// supported.
std::vector<Condition> read_regex(std::string_view pattern, Rules& rules);

}  // namespace nextok::grammar
