#pragma once

#include <string_view>

#include "nextok/engine/complete.h"

// complete --interactive.
namespace nextok::cli {

// Throws InputError if there is no terminal to edit on, or for options that it has no use for.
void check_can_edit(const DecodeSettings& settings);

// Lets the user type on from `text` until Ctrl-D, with the completion shown after the caret. Where
// standard output is not the terminal, it gets the text at the end, also after an error.
void edit_with_ghost_text(const Engine& engine, std::string_view text,
                          const CompleteOptions& options);

}  // namespace nextok::cli
