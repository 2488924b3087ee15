#pragma once

#include <string>
#include <vector>

#include "cli/commands/commands.h"
#include "cli/flags/parser.h"

// The groups of flags that several subcommands have.
namespace nextok::cli {

void add_sampling_settings(const Command& command, std::vector<GivenFlag>& out);

// Those of the reply, and then the sampling settings.
void add_reply_settings(const Command& command, std::vector<GivenFlag>& out);

// `names` are those of the flag for the model itself.
void add_source(const Command& command, const std::string& names, PullArguments& out);
Flag add_threads(Command& command, std::optional<std::size_t>& out);
void add_model(const Command& command, ModelArguments& out);

// For the commands that run on the engine.
void add_model_and_drafts(const Command& command, ModelArguments& out);

void add_template(const Command& command, TemplateArguments& out);

// The subcommand `bench`, to which nextok-bench adds the benchmarks.
Command add_bench(Command& app);

}  // namespace nextok::cli
