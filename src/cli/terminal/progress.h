#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace nextok::cli {

using ProgressCallback =
    std::function<void(std::string_view task, std::uint64_t done, std::uint64_t total)>;

// Reports to standard error, with a bar on a terminal and a plain line for each tenth elsewhere.
ProgressCallback console_progress();

}  // namespace nextok::cli
