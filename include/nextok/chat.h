#pragma once

// The messages of a conversation, in the shape of OpenAI's API. docs/guides/chat.md is the manual.

#include <cstddef>
#include <string>
#include <vector>

namespace nextok {

struct ToolCall {
  std::string id = {};
  std::string name = {};
  // A JSON object. If the call was cut short or malformed, the start of one, which does not parse.
  std::string arguments = {};

  bool operator==(const ToolCall&) const = default;
};

struct ChatMessage {
  std::string role = {};  // system, developer, user, assistant or tool.
  std::string content = {};
  std::string reasoning_content = {};     // An assistant's.
  std::vector<ToolCall> tool_calls = {};  // An assistant's.
  std::string tool_call_id = {};          // A tool's: the call that it answers.

  bool operator==(const ChatMessage&) const = default;
};

struct ToolCallDelta {
  std::size_t index = 0;  // In the message's tool_calls.
  std::string id = {};    // These two come whole with a call's first delta, and not again.
  std::string name = {};
  std::string arguments = {};

  bool operator==(const ToolCallDelta&) const = default;
};

// What to append to each part of a reply. All its text is whole UTF-8.
struct ChatDelta {
  std::string content = {};
  std::string reasoning_content = {};
  std::vector<ToolCallDelta> tool_calls = {};

  [[nodiscard]] bool empty() const {
    return content.empty() && reasoning_content.empty() && tool_calls.empty();
  }
  bool operator==(const ChatDelta&) const = default;
};

}  // namespace nextok
