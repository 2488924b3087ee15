#pragma once

#include <string>

#include "grammar/parser/program.h"

namespace nextok::grammar {

// The first root of a program in GBNF. Named keys come in the schema's order, and the others after
// them. A comment says what GBNF cannot. Throws InputError past the limits of Rules.
std::string write_gbnf(const Program& program);

}  // namespace nextok::grammar
