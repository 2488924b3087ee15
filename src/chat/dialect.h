#pragma once

#include <span>
#include <string>
#include <string_view>

#include "chat/reply_format.h"
#include "chat/template.h"

namespace nextok::chat {

// A template, and what it does with each part of a conversation. That is learned by rendering small
// conversations, and so holds for templates that nobody has listed.
struct Dialect {
  // `tokens` are the variables such as bos_token. Throws InputError if it cannot be parsed.
  Dialect(std::string_view source, const OrderedJson& tokens);

  Template jinja;
  bool knows_developer = false;
  bool needs_parts = false;  // It shows content only as a list of parts.
  // Each is false too where the template raises an error, which speaks for itself.
  bool drops_first_system = false;
  bool drops_later_system = false;
  bool drops_names = false;
  bool drops_reasoning = false;
  bool drops_tool_calls = false;
  bool drops_tool_results = false;
  ToolFormat tool_format = ToolFormat::none;
  std::string sample_call;  // For an unknown format: how a call to `f` with {"k": "v"} is written.
};

std::string text_of(std::span<const Span> spans);

}  // namespace nextok::chat
