#include "cli/commands/commands.h"
#include "cli/terminal/console.h"

int main(int argc, char** argv) {
  return nextok::cli::run_main([&] {
    nextok::cli::exec_if_bench(argc, argv);
    return nextok::cli::run_command_line(argc, argv);
  });
}
