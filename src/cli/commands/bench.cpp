#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <vector>

#include "cli/commands/commands.h"

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

namespace nextok::cli {
namespace {

// With links resolved, so that a link to the command from another folder works too.
std::filesystem::path own_executable() {
#ifdef __APPLE__
  std::uint32_t size = 0;
  _NSGetExecutablePath(nullptr, &size);
  std::vector<char> path(size);
  _NSGetExecutablePath(path.data(), &size);
  return std::filesystem::canonical(path.data());
#else
  return std::filesystem::read_symlink("/proc/self/exe");
#endif
}

}  // namespace

void exec_if_bench(int argc, const char* const* argv) {
  std::vector<const char*> line(argv + std::min(argc, 1), argv + argc);
  // No flag before a subcommand takes a value, so the first other word is the subcommand.
  const auto name = std::ranges::find_if(line, [](const char* word) { return *word != '-'; });
  if (name == line.end() || std::string_view(*name) != "bench") {
    return;
  }
  const std::filesystem::path program = own_executable().replace_filename("nextok-bench");
  line.erase(name);
  line.insert(line.begin(), program.c_str());
  line.push_back(nullptr);
  execv(program.c_str(), const_cast<char* const*>(line.data()));
  const std::string reason = std::generic_category().message(errno);
  throw Error(fmt::format(
      "the benchmarks are a separate program, and {} cannot be started: {}. Install it beside "
      "nextok, or in a checkout use ./run bench",
      program.string(), reason));
}

}  // namespace nextok::cli
