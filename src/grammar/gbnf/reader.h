#pragma once

#include <string_view>

#include "grammar/gbnf/rules.h"

namespace nextok::grammar {

// Adds the rules of a GBNF text, and returns its root. Throws InputError, which names the line.
// llama.cpp's own parser is never given a user's text, since it prints its errors and recurses
// without a limit.
Symbol read_gbnf(std::string_view text, Rules& rules);

}  // namespace nextok::grammar
