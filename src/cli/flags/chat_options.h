#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands/commands.h"
#include "nextok/chat.h"

namespace nextok::cli {

// The source that --chat-template names, for engine::Model.
std::optional<std::string> read_template(const TemplateArguments& arguments);

// The other flags as the JSON options of a turn. Throws InputError.
std::string turn_options(const TemplateArguments& arguments);

// The name of a flag that was given, or nothing.
std::string_view first_flag(const TemplateArguments& arguments);

// What a conversation starts with.
std::vector<ChatMessage> first_messages(const std::optional<std::string>& system);

}  // namespace nextok::cli
