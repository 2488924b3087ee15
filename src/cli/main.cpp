#include <exception>
#include <new>
#include <string>

#include "cli/commands/commands.h"
#include "cli/terminal/console.h"
#include "nextok/error.h"

namespace {

using nextok::cli::ExitStatus;

ExitStatus fail(ExitStatus status, const std::string& cause) {
  // Ctrl-C can surface as any failure, such as a read that it cut short.
  if (nextok::cli::interrupt_flag()) {
    nextok::cli::log("interrupted");
    return ExitStatus::interrupted;
  }
  nextok::cli::log("error: " + cause);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  nextok::cli::handle_signals();
  try {
    return nextok::cli::run_command_line(argc, argv);
  } catch (const nextok::cli::OutputClosed&) {
    return ExitStatus::failed;
  } catch (const nextok::InputError& error) {
    return fail(ExitStatus::bad_input, error.what());
  } catch (const std::bad_alloc&) {
    return fail(ExitStatus::failed, "out of memory");
  } catch (const std::exception& error) {
    return fail(ExitStatus::failed, error.what());
  }
}
