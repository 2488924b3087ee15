#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "grammar/automata/dfa.h"

namespace nextok::grammar {

// A regular expression as a tree. `$` is a lookahead for no character.
struct Regex {
  enum class Kind : std::uint8_t { chars, sequence, choice, repeat, start, ahead, not_ahead };

  Kind kind = Kind::sequence;
  CharSet set = {};
  std::vector<Regex> parts = {};
  Count count = {};
};

// Reads ECMAScript's syntax. Throws Unenforceable for a mistake, or for what no automaton can do.
Regex parse_regex(std::string_view pattern, Budget& budget);

// A schema's pattern may match anywhere in a text. The `regex` option must match all of it.
enum class Anchoring : std::uint8_t { anywhere, whole };

// Throws Unenforceable.
DfaPtr dfa_of_regex(std::string_view pattern, Anchoring anchoring, Budget& budget);

// For the project's own patterns, which match whole.
DfaPtr dfa_of_regex(std::string_view pattern);

}  // namespace nextok::grammar
