#include "cli/terminal/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>  // NOLINT(modernize-deprecated-headers): wcwidth is POSIX's.

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "base/utf8.h"
#include "cli/terminal/escape.h"
#include "nextok/error.h"

namespace nextok::cli {
namespace {

constexpr std::array kFatalSignals = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
                                      SIGALRM, SIGXCPU, SIGABRT, SIGSEGV, SIGBUS};

termios saved_mode;
termios raw_mode;
std::array<struct sigaction, kFatalSignals.size()> saved_actions;

void restore() {
  tcsetattr(STDIN_FILENO, TCSANOW, &saved_mode);
  for (std::size_t index = 0; index < kFatalSignals.size(); ++index) {
    sigaction(kFatalSignals[index], &saved_actions[index], nullptr);
  }
}

void restore_and_raise(int signal) {
  restore();
  raise(signal);
}

// The text is UTF-8 whatever the user's locale is, and wcwidth knows widths only in a UTF-8 one.
std::size_t width_of_character(char32_t code) {
  static const locale_t kUtf8 = [] {
    const locale_t plain = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return plain != nullptr ? plain : newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);
  }();
  const locale_t previous = uselocale(kUtf8);
  const int width = wcwidth(static_cast<wchar_t>(code));
  uselocale(previous);
  return width < 0 ? 1 : static_cast<std::size_t>(width);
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
  raw_mode = saved_mode;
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
  tcsetattr(input_, TCSANOW, &saved_mode);
  raise(SIGTSTP);
  tcsetattr(input_, TCSANOW, &raw_mode);
}

std::string displayable(std::string_view text) {
  std::string shown = escape_controls(text, "\t");
  std::ranges::replace(shown, '\t', ' ');
  return shown;
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    width += width_of_character(base::take_char(text));
  }
  return width;
}

}  // namespace nextok::cli
