#pragma once

#include <string>
#include <vector>

#include "grammar/rules/rules.h"
#include "json/text.h"

namespace nextok::grammar {

struct WrittenSchema {
  Symbol root;
  std::vector<std::string> unenforced;  // A sentence for each keyword.
};

// Adds rules for JSON that is valid under a schema, though not for all such JSON: keys come in the
// schema's order, for one. Throws InputError for a schema that is malformed or past a limit.
WrittenSchema write_schema(const json::OrderedJson& schema, bool only_objects, Rules& rules);

}  // namespace nextok::grammar
