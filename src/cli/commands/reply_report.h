#pragma once

#include <span>
#include <string>

#include "nextok/decode/option_set.h"
#include "nextok/engine/engine.h"
#include "nextok/engine/report.h"

// What a command says about a finished reply.
namespace nextok::cli {

// Prints the object of --json, with the runtime, the system fingerprint, the settings and the
// warnings.
void print_report(json::Json report, const Engine& engine, const ReplySettings& settings,
                  std::span<const std::string> warnings);

// The seed and the speed.
std::string closing_line(const ReplySettings& settings, const Reply& reply);

}  // namespace nextok::cli
