#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "chat/reply/parser.h"
#include "decode/toy_models.h"
#include "nextok/error.h"

namespace nextok::test {

inline const chat::CallFormat* call_format_named(std::string_view name) {
  return &*std::ranges::find(chat::call_formats(), name, &chat::CallFormat::name);
}

inline const chat::CallFormat* const kNoFormat = nullptr;
inline const chat::CallFormat* const kHermesFormat = call_format_named("Hermes JSON");
inline const chat::CallFormat* const kXmlFormat = call_format_named("Qwen XML");
inline const chat::CallFormat* const kLlamaFormat = call_format_named("Llama 3");

inline RegionMarkers chat_markers() {
  return {.reasoning_open = "<think>",
          .reasoning_close = "</think>",
          .tool_call_open = "<tool_call>",
          .tool_call_close = "</tool_call>"};
}

inline chat::ReplyFormat format_with(const chat::CallFormat* tools,
                                     chat::ToolChoice choice = chat::ToolChoice::automatic) {
  const chat::Tool weather = {.parameters = {{"city", grammar::kString},
                                             {"days", grammar::kNumber},
                                             {"hourly", grammar::kBoolean},
                                             {"at", grammar::kArray},
                                             {"zip", grammar::kString | grammar::kNull}}};
  return {.call_format = tools,
          .tools = {{"weather", weather}, {"weather_map", {}}, {"now", {}}},
          .tool_choice = choice,
          .markers = chat_markers()};
}

// The field of the InputError that a call throws.
template <class Call>
std::string field_at_fault(const Call& call) {
  try {
    static_cast<void>(call());
  } catch (const InputError& error) {
    return std::string(error.field());
  }
  return "(no error)";
}

struct Parsed {
  ChatMessage message;
  bool called_tools = false;
  std::vector<std::string> warnings;
  std::size_t call_deltas = 0;
};

// Reads a reply whose tokens are these parts, and puts its message together from the deltas alone.
inline Parsed parse_parts(const chat::ReplyFormat& format, const std::vector<std::string>& parts) {
  std::vector<TokenInfo> tokens;
  tokens.reserve(parts.size());
  for (const std::string& part : parts) {
    tokens.push_back({.bytes = part});
  }
  TextStream text(Vocabulary(tokens, {.markers = format.markers}),
                  {.region = format.starts_in_reasoning ? Region::reasoning : Region::visible});
  chat::ReplyParser parser(std::make_shared<chat::ReplyFormat>(format), 1);
  Parsed out = {.message = {.role = "assistant"}};
  const auto join = [&](std::string& whole, const std::string& more) {
    EXPECT_TRUE(base::is_utf8(more));
    whole += more;
  };
  for (Token token = 0; std::cmp_less_equal(token, parts.size()); ++token) {
    const bool is_last = std::cmp_equal(token, parts.size());
    for (const TextPiece& piece : is_last ? text.flush() : text.push(token)) {
      parser.push(piece);
    }
    if (is_last) {
      parser.finish();
    }
    const ChatDelta delta = parser.take_delta();
    join(out.message.content, delta.content);
    join(out.message.reasoning_content, delta.reasoning_content);
    for (const ToolCallDelta& call : delta.tool_calls) {
      if (!call.id.empty()) {
        out.message.tool_calls.push_back({.id = call.id, .name = call.name});
      }
      join(out.message.tool_calls.at(call.index).arguments, call.arguments);
      ++out.call_deltas;
    }
  }
  EXPECT_EQ(out.message, parser.message());
  out.called_tools = parser.called_tools();
  out.warnings = parser.warnings();
  return out;
}

}  // namespace nextok::test
