#pragma once

// Results as JSON, the same for the command and the server. docs/reference/command.md has the keys.

#include <span>

#include "nextok/engine/complete.h"
#include "nextok/engine/request.h"
#include "nextok/json/text.h"

namespace nextok {

json::Json reply_json(std::span<const Token> prompt, const Reply& reply);

// The keys of the best candidate's reply, and the list of all.
json::Json completion_json(const Completion& completion);

}  // namespace nextok
