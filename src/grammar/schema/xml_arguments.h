#pragma once

#include <map>
#include <string>

#include "grammar/schema/schema.h"

namespace nextok::grammar {

// The kinds of value that each argument may have, as the bits of schema_reader.h.
struct ArgumentKinds {
  std::map<std::string, unsigned> by_key;
  unsigned others = 0;
};

// Adds rules for the arguments of a call in Qwen XML, from after <function=NAME> up to the call's
// closer. They have the > of each </parameter> as a frame's delimiter.
//
// A string stands bare, and any other value as JSON. The arguments meet the schema if each text is
// read as JSON where that gives one of its `kinds` other than a string, and otherwise as a string.
WrittenSchema write_xml_arguments(const json::OrderedJson& schema, Rules& rules,
                                  ArgumentKinds& kinds);

}  // namespace nextok::grammar
