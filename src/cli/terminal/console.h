#pragma once

#include <atomic>
#include <functional>
#include <string_view>

#include "nextok/error.h"

namespace nextok::cli {

enum ExitStatus : int { done = 0, failed = 1, bad_input = 2, interrupted = 130 };

// The reader of standard output has gone, as `head` does. That needs no message.
class OutputClosed : public Error {
 public:
  OutputClosed() : Error("standard output is closed") {}
};

// The body of main(): handles signals, and turns an exception into one line and an exit status.
ExitStatus run_main(const std::function<ExitStatus()>& program);

// The first Ctrl-C sets this flag, so that work can stop cleanly; a second exits.
const std::atomic<bool>& interrupt_flag();
void throw_if_interrupted();
void clear_interrupt();  // For a command that goes on after Ctrl-C.

// Writes a result to standard output at once. Throws OutputClosed, or Error if it cannot be done.
// A pipe or a file gets the exact bytes. A terminal gets control characters spelled out, and
// `colour`, an escape sequence, before the text.
void print(std::string_view text, std::string_view colour = {});

// Writes one line to standard error, whatever characters the message holds.
void log(std::string_view message);
void warn(std::string_view message);

// As print(), but to standard error.
void print_aside(std::string_view text);

// A line of a terminal's standard error that the next call, or the next log(), replaces.
bool has_status_line();
void show_status(std::string_view text);
// The same, after a bar that is this full.
void show_progress_bar(std::size_t percent, std::string_view text);

}  // namespace nextok::cli
