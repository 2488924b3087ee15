#pragma once

#include <span>
#include <string>

#include "nextok/decode/option_set.h"
#include "nextok/engine/engine.h"
#include "nextok/json/text.h"

// What a command says about a finished reply.
namespace nextok::cli {

// The object of --json, but for what print_report() adds.
json::Json reply_json(std::span<const Token> prompt, const Reply& reply);

// Prints such an object, with the runtime, the system fingerprint, the settings and the warnings.
void print_report(json::Json report, const Engine& engine, const ReplySettings& settings,
                  std::span<const std::string> warnings);

// The seed and the speed.
std::string closing_line(const ReplySettings& settings, const Reply& reply);

}  // namespace nextok::cli
