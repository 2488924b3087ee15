#include "cli/commands/commands.h"

namespace nextok::cli {

ExitStatus run(const PullArguments& arguments) {
  print(std::filesystem::absolute(ModelLoader(arguments.model).pull()).string() + "\n");
  return ExitStatus::done;
}

}  // namespace nextok::cli
