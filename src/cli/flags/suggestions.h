#pragma once

#include <span>
#include <string>
#include <string_view>

namespace nextok::cli {

// What to add to the error for an unknown flag or subcommand: the nearest of the `known` ones if
// any is near, or else a pointer to the help.
std::string advice_for(std::string_view typed, std::span<const std::string> known);

}  // namespace nextok::cli
