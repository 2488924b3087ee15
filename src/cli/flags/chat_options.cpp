#include "cli/flags/chat_options.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/files/text_input.h"
#include "json/text.h"

namespace nextok::cli {

std::optional<std::string> read_template(const TemplateArguments& arguments) {
  if (!arguments.file) {
    return std::nullopt;
  }
  std::string source = read_text(*arguments.file, "chat template");
  check_utf8(source, "the chat template");
  return source;
}

std::string turn_options(const TemplateArguments& arguments) {
  json::OrderedJson options = json::OrderedJson::object();
  if (arguments.kwargs) {
    try {
      options["chat_template_kwargs"] = json::parse_ordered(*arguments.kwargs);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--chat-template-kwargs: {}", error.what()));
    }
  }
  if (arguments.reasoning_budget) {
    options["reasoning_budget"] = *arguments.reasoning_budget;
  }
  if (arguments.reasoning_effort) {
    check_utf8(*arguments.reasoning_effort, "--reasoning-effort");
    options["reasoning_effort"] = *arguments.reasoning_effort;
  }
  return options.dump();
}

std::string_view first_flag(const TemplateArguments& arguments) {
  for (const auto& [given, name] :
       {std::pair(arguments.file.has_value(), "--chat-template"),
        std::pair(arguments.kwargs.has_value(), "--chat-template-kwargs"),
        std::pair(arguments.reasoning_budget.has_value(), "--reasoning-budget"),
        std::pair(arguments.reasoning_effort.has_value(), "--reasoning-effort")}) {
    if (given) {
      return name;
    }
  }
  return {};
}

std::vector<ChatMessage> first_messages(const std::optional<std::string>& system) {
  if (!system) {
    return {};
  }
  check_utf8(*system, "the system message");
  return {{.role = "system", .content = *system}};
}

}  // namespace nextok::cli
