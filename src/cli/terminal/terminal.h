#pragma once

#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace nextok::cli {

// Standard input's terminal, which gives each key as it is typed for as long as this lives. It is
// put back as it was by the destructor, and by any signal that ends the process. One at a time.
class Terminal {
 public:
  // Whether standard input is a terminal, and standard output or error one that can be drawn on.
  static bool is_available();

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal(Terminal&&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  Terminal& operator=(Terminal&&) = delete;
  ~Terminal();

  // What was typed, perhaps nothing. No value means that the terminal has gone.
  [[nodiscard]] std::optional<std::string> read(std::chrono::milliseconds patience) const;
  void write(std::string_view text) const;
  [[nodiscard]] std::size_t columns() const;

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
