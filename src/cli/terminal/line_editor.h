#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace nextok::cli {

// Reads messages from a terminal that Terminal::is_available(), with libedit's keys and history.
// A pasted block stays one message, as do lines that end in a backslash.
class LineEditor {
 public:
  struct Options {
    bool saves_history = true;
    // Such a line stands alone, even if it arrives together with others.
    std::function<bool(std::string_view line)> is_command;
  };

  explicit LineEditor(Options options);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // Nothing at Ctrl-D on an empty line, where Ctrl-C throws Cancelled. The bytes are as they were
  // typed, so they may not be UTF-8.
  std::optional<std::string> read();

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace nextok::cli
