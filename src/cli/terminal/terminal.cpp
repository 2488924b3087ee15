#include "cli/terminal/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>  // NOLINT(modernize-deprecated-headers): wcwidth is POSIX's.

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "base/utf8.h"
#include "cli/terminal/escape.h"
#include "cli/terminal/wide_text.h"
#include "nextok/error.h"

namespace nextok::cli {
namespace {

constexpr std::array kFatalSignals = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
                                      SIGALRM, SIGXCPU, SIGABRT, SIGSEGV, SIGBUS};

termios saved_mode;
volatile std::sig_atomic_t paste_screen = -1;  // The one on which pastes are marked.
std::array<struct sigaction, kFatalSignals.size()> saved_actions;

// Safe in a signal handler.
void set_paste_marks(bool on) {
  const std::string_view code = on ? "\x1b[?2004h" : "\x1b[?2004l";
  if (paste_screen >= 0 && write(paste_screen, code.data(), code.size()) < 0) {
    paste_screen = -1;
  }
}

void restore() {
  set_paste_marks(false);
  paste_screen = -1;
  tcsetattr(STDIN_FILENO, TCSANOW, &saved_mode);
  for (std::size_t index = 0; index < kFatalSignals.size(); ++index) {
    sigaction(kFatalSignals[index], &saved_actions[index], nullptr);
  }
}

void restore_and_raise(int signal) {
  restore();
  raise(signal);
}

}  // namespace

bool Terminal::is_available() {
  const char* name = std::getenv("TERM");
  return isatty(STDIN_FILENO) != 0 && (isatty(STDOUT_FILENO) != 0 || isatty(STDERR_FILENO) != 0) &&
         (name == nullptr || std::string_view(name) != "dumb");
}

Terminal::Terminal() : screen_(isatty(STDOUT_FILENO) != 0 ? STDOUT_FILENO : STDERR_FILENO) {
  if (tcgetattr(input_, &saved_mode) != 0) {
    throw Error("cannot use the terminal: " + std::generic_category().message(errno));
  }
  struct sigaction action = {};
  action.sa_handler = restore_and_raise;
  for (std::size_t index = 0; index < kFatalSignals.size(); ++index) {
    sigaction(kFatalSignals[index], nullptr, &saved_actions[index]);
    if (saved_actions[index].sa_handler != SIG_IGN) {
      sigaction(kFatalSignals[index], &action, nullptr);
    }
  }
  termios raw_mode = saved_mode;
  raw_mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | ISIG | IEXTEN);
  raw_mode.c_cc[VMIN] = 1;
  raw_mode.c_cc[VTIME] = 0;
  tcsetattr(input_, TCSANOW, &raw_mode);
}

Terminal::~Terminal() { restore(); }

std::optional<std::string> Terminal::read(std::chrono::milliseconds timeout) const {
  pollfd input = {.fd = input_, .events = POLLIN};
  if (poll(&input, 1, static_cast<int>(timeout.count())) <= 0) {
    return "";
  }
  std::array<char, 4096> bytes = {};
  const ssize_t count = ::read(input_, bytes.data(), bytes.size());
  if (count > 0) {
    return std::string(bytes.data(), static_cast<std::size_t>(count));
  }
  return count < 0 && (errno == EINTR || errno == EAGAIN) ? std::optional<std::string>("")
                                                          : std::nullopt;
}

// Errors are ignored, since the next read() reports a closed terminal.
void Terminal::write(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = ::write(screen_, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      return;
    }
  }
}

std::size_t Terminal::columns() const {
  winsize size = {};
  ioctl(screen_, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80U;
}

void Terminal::suspend() const {
  termios mode = {};
  tcgetattr(input_, &mode);
  set_paste_marks(false);
  tcsetattr(input_, TCSANOW, &saved_mode);
  raise(SIGTSTP);
  tcsetattr(input_, TCSANOW, &mode);
  set_paste_marks(true);
}

void Terminal::mark_pastes() const {
  paste_screen = screen_;
  set_paste_marks(true);
}

std::string displayable(std::string_view text) {
  std::string shown = escape_controls(text, "\t");
  std::ranges::replace(shown, '\t', ' ');
  return shown;
}

std::size_t width_of(std::string_view text) {
  const Utf8Locale utf8;
  std::size_t width = 0;
  while (!text.empty()) {
    const int columns = wcwidth(static_cast<wchar_t>(base::take_char(text)));
    width += columns < 0 ? 1 : static_cast<std::size_t>(columns);
  }
  return width;
}

}  // namespace nextok::cli
