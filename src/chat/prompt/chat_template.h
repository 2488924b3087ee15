#pragma once

#include <span>
#include <string>
#include <string_view>

#include "chat/jinja/template.h"
#include "chat/reply_format.h"

namespace nextok::chat {

// A template and its capabilities: what it does with each part of a conversation. They are found by
// rendering small probe conversations, so a new template needs no entry in any list.
struct ChatTemplate {
  // `tokens` are the variables such as bos_token. Throws InputError if it cannot be parsed.
  ChatTemplate(std::string_view source, const OrderedJson& tokens);

  Template jinja;
  bool knows_developer = false;  // As a role.
  bool needs_parts = false;      // It shows content only as a list of parts.
  // Each says that the template silently leaves something out. It is false if the template raises
  // an error instead, since the user then sees that error.
  bool drops_first_system = false;
  bool drops_later_system = false;
  bool drops_names = false;
  bool drops_reasoning = false;
  bool drops_tool_calls = false;
  bool drops_tool_results = false;

  bool shows_tools = false;
  const CallFormat* call_format = nullptr;  // Null if it is not one that can be parsed.
  std::string sample_call;  // For an unknown format: how a call to `f` with {"k": "v"} is written.
};

std::string text_of(std::span<const Span> spans);

}  // namespace nextok::chat
