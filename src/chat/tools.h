#pragma once

#include "chat/dialect.h"
#include "chat/fields.h"
#include "chat/reply_format.h"

namespace nextok::chat {

// Reads tools, tool_choice and parallel_tool_calls into `format`, and returns whether the template
// is to be given the tools. Throws InputError.
bool read_tools(const Field& request, const Dialect& dialect, ReplyFormat& format,
                Ignored& ignored);

}  // namespace nextok::chat
