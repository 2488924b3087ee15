#pragma once

#include "chat/fields.h"
#include "chat/prompt/chat_template.h"
#include "chat/reply_format.h"

// The readers of a chat request's parts, one in each of messages.cpp, tools.cpp and reasoning.cpp.
// They throw InputError.
namespace nextok::chat {

inline constexpr std::size_t kMaxMessages = 16384;

// OpenAI's messages as this template expects them: content is always text, a call's arguments are
// an object, and the role `developer` is `system` unless the template knows both.
OrderedJson read_messages(const Field& messages, const ChatTemplate& chat_template,
                          IgnoredFields& ignored);

// Reads tools, tool_choice and parallel_tool_calls into `format`, and returns whether the template
// is to be given the tools.
bool read_tools(const Field& request, const ChatTemplate& chat_template, ReplyFormat& format,
                IgnoredFields& ignored);

// Reads reasoning_budget and reasoning_effort into `format` and the template's `variables`.
void read_reasoning(const Field& request, const Template& jinja, OrderedJson& variables,
                    ReplyFormat& format, IgnoredFields& ignored);

// Whether a default value for `key` would contradict what the request says about reasoning.
bool contradicts_reasoning(const Field& request, std::string_view key, const OrderedJson& fallback);

// The request's own variables over the defaults, less those that its reasoning_effort is to set.
OrderedJson merged_kwargs(OrderedJson kwargs, const Field& request);

}  // namespace nextok::chat
