#pragma once

#include <span>
#include <string>

#include "json/text.h"
#include "nextok/engine/request.h"

// What a command says about a finished reply.
namespace nextok::cli {

// The object of --json, but for `runtime`, `settings` and `warnings`.
json::Json reply_json(std::span<const Token> prompt, const Reply& reply);

// The seed and the speed.
std::string closing_line(const SamplingSettings& sampling, const Reply& reply);

}  // namespace nextok::cli
