#pragma once

// Rewrites a conversation for a template that would refuse or drop some of it. The messages are as
// read_messages() gives them. One that the template takes as it is stays as it is.

#include <string_view>

#include "chat/jinja/template.h"
#include "chat/prompt/capabilities.h"

namespace nextok::chat {

// Moves each result to just after its call's message, in the order of the calls. Many templates go
// by that order, and not by ids. Call it first.
void pair_results(OrderedJson& messages);

// Gives calls their own messages, and merges system messages, where the template needs that.
void fit_turns(OrderedJson& messages, const Capabilities& can);

// Puts each message's fields in the form that the template reads. Call it last.
void fit_fields(OrderedJson& messages, const Capabilities& can);

// Adds a paragraph to a message's content.
void add_paragraph(OrderedJson& message, std::string_view text);

// The least that a template takes for an answer.
OrderedJson blank_answer();

inline bool is_system(std::string_view role) { return role == "system" || role == "developer"; }

}  // namespace nextok::chat
