#pragma once

#include <filesystem>

#include "cli/commands/commands.h"

namespace nextok::cli {

// Throws InputError if a file that `generate` would write is one that it reads, or writes for
// another purpose, under whatever name. Only a state may be saved over the one that was loaded.
void check_output_files(const GenerateArguments& arguments, const std::filesystem::path& gguf);

}  // namespace nextok::cli
