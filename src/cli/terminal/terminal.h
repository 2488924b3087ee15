#pragma once

#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace nextok::cli {

// Keeps standard input's terminal in raw mode, so that each key arrives as it is typed. The
// destructor, or any signal that ends the process, restores the mode. Only one may exist at a time.
class Terminal {
 public:
  // Whether standard input is a terminal, and standard output or error one that can be drawn on.
  static bool is_available();

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // The bytes typed, which are empty after a timeout, or nullopt if the terminal has closed.
  [[nodiscard]] std::optional<std::string> read(std::chrono::milliseconds timeout) const;
  void write(std::string_view text) const;
  [[nodiscard]] std::size_t columns() const;

  // Turns on bracketed paste: the terminal sends ESC [200~ before a paste, and ESC [201~ after it.
  void mark_pastes() const;

  // What Ctrl-Z does. It returns when the shell resumes the process.
  void suspend() const;

 private:
  int input_ = STDIN_FILENO;
  int screen_;
};

// A line as it can be shown, with a space for a tab and other control characters spelled out, and
// the columns that it takes.
std::string displayable(std::string_view text);
std::size_t width_of(std::string_view text);

}  // namespace nextok::cli
