#pragma once

#include "grammar/schema/sets.h"

namespace nextok::grammar {

// Each takes a schema that is an object. A keyword that no draft defines is an annotation.
bool has_assertions(const Node& schema);

// The value of its $ref, if nothing else in it counts.
const Node* lone_reference(const Node& schema, Sets& sets);

// The values that meet it. A keyword that cannot be enforced is left out, and reported to the
// document.
ValueSet read_schema(const Node& schema, Sets& sets);

}  // namespace nextok::grammar
