#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cli/files/text_input.h"
#include "cli/terminal/line_editor.h"

// What the user of `chat` types or pipes: messages and commands.
namespace nextok::cli {

enum class ChatCommand : std::uint8_t { none, help, clear, bye };

// `none` for a message.
ChatCommand command_in(std::string_view line);

// Throws InputError for a line that a person most likely meant as a command.
void refuse_unknown_command(std::string_view line);

// The commands and the keys, for /help.
std::string_view chat_help();

class ChatInput {
 public:
  explicit ChatInput(bool saves_history);

  [[nodiscard]] bool is_person() const { return is_person_; }

  // Nothing at the end of the input. Throws Cancelled at Ctrl-C.
  std::optional<std::string> next();

 private:
  bool is_person_;
  InputLines lines_;
  std::optional<LineEditor> editor_;  // Where the terminal can be drawn on.
};

}  // namespace nextok::cli
