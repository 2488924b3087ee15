#pragma once

// Sets of numbers, as automata over their decimal texts. No text has an exponent or is a negative
// zero. Each call throws Unenforceable for too many states.

#include <string_view>

#include "grammar/automata/dfa.h"

namespace nextok::grammar {

const DfaPtr& any_number();
const DfaPtr& any_integer();  // Such as 2 and 2.0.

// Which outcomes of a comparison are wanted.
struct Comparison {
  bool less = false;
  bool equal = false;
  bool greater = false;
};

// The numbers that compare so with a decimal.
DfaPtr numbers_compared(Comparison wanted, std::string_view decimal, Budget& budget);
DfaPtr multiples_of(std::string_view decimal, Budget& budget);

}  // namespace nextok::grammar
