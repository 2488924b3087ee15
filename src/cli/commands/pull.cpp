#include "cli/commands/commands.h"
#include "cli/terminal/progress.h"
#include "model/gguf_file.h"

namespace nextok::cli {

ExitStatus run(const PullArguments& arguments) {
  // Opened, so that no script is handed the path of a file that is not a whole GGUF.
  const model::GgufFile file(
      model::resolve(arguments.model, arguments.weights, console_reporter()));
  show_status("");
  print(std::filesystem::absolute(file.path()).string() + "\n");
  return ExitStatus::done;
}

}  // namespace nextok::cli
