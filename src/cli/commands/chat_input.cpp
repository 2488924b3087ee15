#include "cli/commands/chat_input.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cli/terminal/console.h"
#include "cli/terminal/terminal.h"

namespace nextok::cli {
namespace {

constexpr auto kChatCommands = std::to_array<std::pair<std::string_view, ChatCommand>>({
    {"/help", ChatCommand::help},
    {"/?", ChatCommand::help},
    {"/clear", ChatCommand::clear},
    {"/bye", ChatCommand::bye},
    {"/exit", ChatCommand::bye},
});

}  // namespace

ChatCommand command_in(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  for (const auto& [name, command] : kChatCommands) {
    if (line == name) {
      return command;
    }
  }
  return ChatCommand::none;
}

void refuse_unknown_command(std::string_view line) {
  const std::string_view word = line.substr(0, line.find(' '));
  if (word.size() > 1 && word.starts_with('/') && line.find('\n') == std::string_view::npos &&
      std::ranges::all_of(word.substr(1), [](char c) { return c >= 'a' && c <= 'z'; })) {
    throw InputError(fmt::format(
        "{} is not a command; /help lists them, and a space before the slash makes it a message",
        line));
  }
}

std::string_view chat_help() {
  return "/help      Show this\n"
         "/clear     Forget the conversation\n"
         "/bye       Exit, as Ctrl-D does\n"
         "Enter      Send the message; after a \\, or with Alt, start a new line\n"
         "Up, Down   Bring back earlier messages; Ctrl-R searches them\n"
         "Ctrl-C     Stop the reply, or erase the message; on an empty line, exit\n"
         "A pasted block is one message.\n";
}

ChatInput::ChatInput(bool saves_history) : is_person_(isatty(STDIN_FILENO) != 0) {
  if (Terminal::is_available()) {
    const auto is_command = [](std::string_view line) {
      return command_in(line) != ChatCommand::none;
    };
    editor_.emplace(LineEditor::Options{.saves_history = saves_history, .is_command = is_command});
  }
}

std::optional<std::string> ChatInput::next() {
  if (editor_) {
    return editor_->read();
  }
  std::optional<std::string> message;
  for (;;) {
    if (is_person_) {
      print_aside(message ? ". " : "> ");
    }
    const std::optional<std::string> line = lines_.next();
    if (!line) {
      print_aside(is_person_ ? "\n" : "");
      return message;
    }
    message = std::move(message).value_or("") + *line;
    check_size(message->size(), "the message");
    if (!line->ends_with('\\')) {
      return message;
    }
    message->back() = '\n';
  }
}

}  // namespace nextok::cli
