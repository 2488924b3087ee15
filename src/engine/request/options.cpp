// The tables of request and chat options. A row here becomes a flag, a field of the server's
// requests, a name for C's setters and a Python keyword.

#include <fmt/format.h>

#include <array>

#include "base/check_settings.h"
#include "base/utf8.h"
#include "nextok/engine/request_options.h"

namespace nextok {
namespace {

constexpr auto kRequestOptions = std::to_array<Setting<OptionField<RequestOptions>>>({
    {.name = "keep_end",
     .field = &RequestOptions::keep_end,
     .valid = "true or false",
     .help = "Drops the oldest tokens of a prompt that is too long for the context"},
    {.name = "keep_start",
     .field = &RequestOptions::keep_start,
     .valid = "an integer, 0 or more",
     .help = "How many of the prompt's first tokens keep_end spares"},
    {.name = "parse_special",
     .field = &RequestOptions::parse_special,
     .valid = "true or false",
     .help = "Turns the markers that a raw prompt spells into their tokens"},
    {.name = "cache_scope",
     .field = &RequestOptions::cache_scope,
     .valid = "a string",
     .help = "Shares caches only with the requests that give the same scope"},
    {.name = "cache_prompt",
     .field = &RequestOptions::cache_prompt,
     .valid = "true or false",
     .help = "With false, the request neither uses nor leaves a cache"},
    {.name = "response_format",
     .field = &RequestOptions::response_format,
     .valid = "an object",
     .help = "Constrains the answer to JSON, in the shape of OpenAI's field"},
    {.name = "json_schema",
     .field = &RequestOptions::json_schema,
     .valid = "a JSON schema",
     .help = "Constrains the answer to this JSON schema",
     .value_name = "FILE"},
    {.name = "grammar",
     .field = &RequestOptions::grammar,
     .valid = "a string",
     .help = "Constrains the answer to this GBNF grammar",
     .value_name = "FILE"},
    {.name = "allow_unenforced",
     .field = &RequestOptions::allow_unenforced,
     .valid = "true or false",
     .help = "Takes a schema with keywords that are not enforced, which the answer may break"},
    {.name = "open_objects",
     .field = &RequestOptions::open_objects,
     .valid = "true or false",
     .help = "Lets keys come in any order, along with the undeclared ones that a schema allows"},
    {.name = "regex",
     .field = &RequestOptions::regex,
     .valid = "a string",
     .help = "Constrains the whole answer to this regular expression",
     .value_name = "PATTERN"},
    {.name = "choices",
     .field = &RequestOptions::choices,
     .valid = "a list of strings",
     .help = "Constrains the answer to one text of this JSON list"},
    {.name = "structured_outputs",
     .field = &RequestOptions::structured_outputs,
     .valid = "an object",
     .help = "Constrains the answer, in the shape of vLLM's field"},
});

constexpr auto kChatOptions = std::to_array<Setting<OptionField<ChatOptions>>>({
    {.name = "system",
     .field = &ChatOptions::system,
     .valid = "a string",
     .help = "A system message, which goes before the others"},
    {.name = "tools",
     .field = &ChatOptions::tools,
     .valid = "a list",
     .help = "The functions that the model may call, as a JSON list in OpenAI's shape",
     .value_name = "FILE"},
    {.name = "tool_choice",
     .field = &ChatOptions::tool_choice,
     .valid = "none, auto, required or an object",
     .help = "Whether the model calls a tool: none, auto, required, or an object that names one"},
    {.name = "parallel_tool_calls",
     .field = &ChatOptions::parallel_tool_calls,
     .valid = "true or false",
     .help = "With false, a reply has at most one call"},
    {.name = "reasoning_budget",
     .field = &ChatOptions::reasoning_budget,
     .valid = "a whole number of tokens, or -1 for no limit",
     .help = "Closes the reasoning after this many tokens",
     .range = {.min = -1}},
    {.name = "reasoning_effort",
     .field = &ChatOptions::reasoning_effort,
     .valid = "a string",
     .help = "none turns thinking off and auto on; low, high and others go to the template",
     .value_name = "LEVEL"},
    {.name = "chat_template_kwargs",
     .field = &ChatOptions::chat_template_kwargs,
     .valid = "an object",
     .help = "An object of variables for the template"},
    {.name = "add_generation_prompt",
     .field = &ChatOptions::add_generation_prompt,
     .valid = "true or false",
     .help = "With false, the prompt does not open the assistant's turn"},
    {.name = "continue_final_message",
     .field = &ChatOptions::continue_final_message,
     .valid = "true or false",
     .help = "Makes the reply the rest of the last message, which must be the assistant's"},
    {.name = "show_schema",
     .field = &ChatOptions::show_schema,
     .valid = "true or false",
     .help = "With false, the answer's schema is not added to the prompt"},
});

void check_is_utf8(std::string_view name, std::string_view text) {
  if (!base::is_utf8(text)) {
    throw SettingError(name, fmt::format("{} is not UTF-8", name));
  }
}

}  // namespace

std::span<const Setting<OptionField<RequestOptions>>> request_options() { return kRequestOptions; }

std::span<const Setting<OptionField<ChatOptions>>> chat_options() { return kChatOptions; }

void validate(const RequestOptions& options) {
  base::check_ranges(options, request_options());
  check_is_utf8("grammar", options.grammar);
  check_is_utf8("regex", options.regex);
}

void validate(const ChatOptions& options) {
  base::check_ranges(options, chat_options());
  check_is_utf8("system", options.system);
  check_is_utf8("reasoning_effort", options.reasoning_effort);
}

}  // namespace nextok
