#pragma once

#include "chat/fields.h"
#include "chat/policy.h"
#include "chat/prompt/chat_template.h"

// The readers of a chat request's parts, one in each of messages.cpp, tools.cpp and reasoning.cpp.
// They throw InputError.
namespace nextok::chat {

inline constexpr std::size_t kMaxMessages = 16384;

// OpenAI's messages in one shape: content is text, or null beside calls, a call's arguments are an
// object, and the role `developer` is `system` unless the template knows both.
OrderedJson read_messages(const Field& messages, const Capabilities& can, IgnoredFields& ignored);

// Reads tools, tool_choice and parallel_tool_calls into `policy`.
void read_tools(const Field& request, ReplyPolicy& policy);

// Gives each tool the description and the parameters that it lacks, since some templates need
// them. False if none lacks any.
bool complete_tools(OrderedJson& tools);

// Reads reasoning_budget and reasoning_effort into `policy` and the template's `variables`.
void read_reasoning(const Field& request, const Template& jinja, bool has_markers,
                    OrderedJson& variables, ReplyPolicy& policy, IgnoredFields& ignored);

// Whether a default value for `key` would contradict what the request says about reasoning.
bool contradicts_reasoning(const Field& request, std::string_view key, const OrderedJson& fallback);

// The request's own variables over the defaults, less those that its reasoning_effort is to set.
OrderedJson merged_kwargs(OrderedJson kwargs, const Field& request);

}  // namespace nextok::chat
