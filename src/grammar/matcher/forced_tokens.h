#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "grammar/matcher/byte_matcher.h"

namespace nextok::grammar {

// A longer run is forced in parts, so that its cost stays linear.
inline constexpr std::size_t kMaxForcedBytes = 256;

// The tokens that the tokenizer would write for the bytes that must follow a state. `before` is the
// text of the token that led there. Last tokens that a longer legal one could replace are left out,
// for the model to choose.
std::vector<Token> forced_tokens(ByteMatcher& matcher, MatchState state, std::string_view before,
                                 const TokenTables& tables);

}  // namespace nextok::grammar
