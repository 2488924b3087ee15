#include "cli/terminal/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>
#include <system_error>
#include <utility>

#include "cli/terminal/escape.h"

namespace nextok::cli {
namespace {

std::atomic<bool> interrupt_seen{false};
bool status_shown = false;

void on_interrupt(int /*signal*/) {
  if (interrupt_seen.exchange(true)) {
    _exit(ExitStatus::interrupted);
  }
}

void write_out(std::string_view text) {
  while (!text.empty()) {
    throw_if_interrupted();
    const ssize_t written = ::write(STDOUT_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EPIPE) {
      throw OutputClosed();
    } else if (errno != EINTR) {
      throw Error("cannot write standard output: " + std::generic_category().message(errno));
    }
  }
}

void replace_status(const std::string& text, bool is_status) {
  const bool erase = std::exchange(status_shown, is_status);
  std::fputs(((erase ? "\r\x1b[K" : "") + text).c_str(), stderr);
}

void handle_signals() {
  // With no SA_RESTART, Ctrl-C also ends a wait for input.
  struct sigaction action = {};
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, nullptr);
  // Ignored, these signals become write errors, which unwind and clean up.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

ExitStatus report_failure(ExitStatus status, const std::string& cause) {
  // Ctrl-C can surface as any failure, such as a read that it cut short.
  if (interrupt_seen) {
    log("interrupted");
    return ExitStatus::interrupted;
  }
  log("error: " + cause);
  return status;
}

}  // namespace

ExitStatus run_main(const std::function<ExitStatus()>& program) {
  handle_signals();
  try {
    return program();
  } catch (const OutputClosed&) {
    return ExitStatus::failed;
  } catch (const InputError& error) {
    return report_failure(ExitStatus::bad_input, error.what());
  } catch (const std::bad_alloc&) {
    return report_failure(ExitStatus::failed, "out of memory");
  } catch (const std::exception& error) {
    return report_failure(ExitStatus::failed, error.what());
  }
}

const std::atomic<bool>& interrupt_flag() { return interrupt_seen; }

void throw_if_interrupted() {
  if (interrupt_seen) {
    throw Cancelled();
  }
}

void clear_interrupt() { interrupt_seen = false; }

void print(std::string_view text, std::string_view colour) {
  static const bool kOnTerminal = isatty(STDOUT_FILENO) != 0;
  static ControlEscaper escaper;
  if (!kOnTerminal) {
    write_out(text);
  } else if (colour.empty()) {
    write_out(escaper.push(text));
  } else {
    write_out(fmt::format("{}{}\x1b[0m", colour, escaper.push(text)));
  }
}

void log(std::string_view message) { replace_status(escape_controls(message) + "\n", false); }

void warn(std::string_view message) { log(fmt::format("warning: {}", message)); }

void print_aside(std::string_view text) {
  static ControlEscaper escaper;
  replace_status(isatty(STDERR_FILENO) != 0 ? escaper.push(text) : std::string(text), false);
}

bool has_status_line() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void show_progress_bar(std::size_t percent, std::string_view text) {
  show_status(fmt::format("[{:<20}] {}", std::string(percent / 5, '#'), text));
}

void show_status(std::string_view text) {
  if (!has_status_line()) {
    return;
  }
  // A line that wraps could not be replaced.
  winsize size = {};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  replace_status(escape_controls(text).substr(0, size.ws_col > 0 ? size.ws_col - 1U : 79U),
                 !text.empty());
}

}  // namespace nextok::cli
