#include "server/monitoring/warning_kind.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "nextok/engine/request_options.h"
#include "nextok/sampling/stateful_samplers.h"

namespace nextok::server {
namespace {

// The words that tell one kind of warning from the others. The first match wins.
constexpr auto kWarningKinds = std::to_array<std::string_view>({
    "is not held to its schema",
    "is not enforced",
    "are not enforced",
    "cannot come",
    "so its text is in the content",
    "has the unknown key",
    "more fields have no effect",
    "has no effect at temperature 0",
    "has no effect with the other settings",
    "is not supported, because it carries state between draws",
    "is not applied: logprobs need the exact top_p",
    "times at temperature 0",
    "is cut to",
    "the reply ends early: the context",
    "the reply ends early: the cache_memory (--cache-memory)",
    "the reply ends early: the choices of a request share",
    "the reply ends early",
    "more warnings are left out",
    "tokens of the text are left out",
    "tokens of the suffix are left out",
    "snippets are left out",
    "the model has no fill-in-the-middle tokens, so it completes from the prefix",
    "the order of the samplers is fixed",
    "banned_strings uses coupled drafts",
    "is not applied where a tool call cannot do without",
    "has no effect: it cannot apply to autocomplete",
    "has no effect: it cannot apply to scores",
    "only some candidates merge with the prompt's last token",
    "the model has no token for the prompt's byte",
    "logprobs_mode policy applies to the reply",
    "in stream_options",
    "a reply ends with its JSON",
    "the model sees only the messages",
    "tool_choice asks for a call",
    "its arguments are not whole JSON",
    "reasoning_effort is none",
    "the model has no known markers for reasoning",
    "what looks like a call",
    "the chat template fails on them",
    "the chat template has no levels of effort",
    "the chat template does not read",
    "the chat template shows no past reasoning",
    "the chat template shows no content beside tool calls",
    "the chat template shows no names",
    "the server stores nothing",
    "the server has no built-in tool",
    "the server has only functions",
    "it belongs to a built-in tool",
    "only a function can be allowed",
    "only the service that wrote it can read it",
    "a reasoning item has the whole text as its content",
    "the billing header in system",
    "thinking is disabled",
    "this API has a place only for their summary",
    "samplers leaves out",
    "in response_fields",
    "has no effect",
});

// Fields of requests that are not options. Only a name that is known here may reach the log.
constexpr auto kOtherFields =
    std::to_array<std::string_view>({"messages", "input", "include", "store", "text", "thinking"});

}  // namespace

std::string warning_kind(std::string_view warning) {
  if (warning.starts_with("the field ")) {
    return "the field ... has no effect";
  }
  const std::string_view first_word = warning.substr(0, warning.find_first_of(" .[:"));
  const bool is_known_field = Options::knows(first_word) || find_stateful(first_word) != nullptr ||
                              std::ranges::count(kOtherFields, first_word) != 0;
  const auto* words = std::ranges::find_if(kWarningKinds, [&](std::string_view kind) {
    return warning.find(kind) != std::string_view::npos;
  });
  return fmt::format("{}... {}", is_known_field ? std::string(first_word) + " " : "",
                     words != kWarningKinds.end() ? *words : "(a warning of another kind)");
}

}  // namespace nextok::server
