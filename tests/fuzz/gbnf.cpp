// The input is a grammar in GBNF.

#include "fuzz/grammar_texts.h"

namespace nextok::fuzz {

std::vector<std::string> seeds() {
  return {R"(root ::= "yes" | "no" | [^a-z\]] .?)",
          R"(root ::= "\x41\u00e9\U0001F600\n\"\\"+ [0-9-]{2} ("," [\t ]){1,} "é"{0,3})",
          R"gbnf(# Sums.
root ::= term ("+" term)* # Of any length.
term ::= (
  [1-9] [0-9]* | "(" root ")" |
)
)gbnf"};
}

void run(std::string_view input) { checked_texts(Grammar::from_gbnf(input)); }

}  // namespace nextok::fuzz
