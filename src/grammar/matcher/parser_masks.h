#pragma once

#include <cstdint>
#include <span>

#include "grammar/matcher/token_tables.h"
#include "grammar/parser/parser.h"

namespace nextok::grammar {

// Adds to a mask the tokens whose bytes may follow a state.
void allow_tokens(Parser& parser, Parser::State state, const TokenTables& tables,
                  std::span<std::uint32_t> mask);

}  // namespace nextok::grammar
