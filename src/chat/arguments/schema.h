#pragma once

#include "chat/formats/format.h"
#include "chat/policy.h"
#include "grammar/schema/builder.h"

namespace nextok::chat {

// Adds the grammar for the JSON of a call's arguments, less what the format cannot write or would
// read back as another value. It stores the types of the arguments in `tool`. The format's texts
// are marked.
grammar::NodeId write_arguments(grammar::Builder& builder, grammar::SetId schema,
                                const ArgumentFormat& format, Tool& tool);

}  // namespace nextok::chat
