#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include "cli/flags/model_loader.h"
#include "cli/flags/parser.h"

// The groups of flags that several subcommands have.
namespace nextok::cli {

using Keys = std::initializer_list<std::string_view>;

// Adds a flag for each option in a struct's table, or for `only` those, under a heading.
template <class Part>
void add_options(const Command& command, const std::string& heading, GivenFlags& out,
                 Keys only = {}) {
  for (const OptionFlag& flag : flags_of<Part>()) {
    if (only.size() == 0 || std::ranges::count(only, flag.key) != 0) {
      command.under(heading).option(flag, out);
    }
  }
}

void add_sampling_settings(const Command& command, GivenFlags& out);

// Those of the reply, and then the sampling settings.
void add_reply_settings(const Command& command, GivenFlags& out);

// The model's name, under the flag `names`, and every option of loading or `only` some.
void add_model(const Command& command, ModelArguments& out, Keys only = {},
               const std::string& names = "-m,--model");

// The subcommand `bench`, to which nextok-bench adds the benchmarks.
Command add_bench(Command& app);

}  // namespace nextok::cli
