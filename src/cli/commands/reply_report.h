#pragma once

#include <span>
#include <string>

#include "json/text.h"
#include "nextok/engine/engine.h"

// What a command says about a finished reply.
namespace nextok::cli {

// The object of --json, but for `settings`, `warnings` and what describe_engine() adds.
json::Json reply_json(std::span<const Token> prompt, const Reply& reply);

// Adds `runtime` and `system_fingerprint` to such an object.
void describe_engine(const Engine& engine, json::Json& report);

// The seed and the speed.
std::string closing_line(const SamplingSettings& sampling, const Reply& reply);

}  // namespace nextok::cli
