#pragma once

#include "cli/flags/parser.h"

namespace nextok::cli {

// `nextok bench`, with a subcommand for each benchmark.
void add_bench(Command& app);

}  // namespace nextok::cli
