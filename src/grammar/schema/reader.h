#pragma once

#include "grammar/schema/sets.h"

namespace nextok::grammar {

// The values that meet a schema that is an object. A keyword that cannot be enforced is left out,
// and reported to the document.
ValueSet read_schema(const Node& schema, Sets& sets);

}  // namespace nextok::grammar
