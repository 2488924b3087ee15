#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/decode/vocabulary.h"

namespace nextok::chat {

enum class ToolFormat : std::uint8_t {
  none,     // The template shows no tools, or the request has none.
  unknown,  // It shows them, and writes calls in some other way.
  hermes,
  qwen_xml,
  llama3,
};

// The fixed text of a call: opener, before_name, the name, after_name, the arguments, closer.
struct CallFrame {
  std::string_view opener;
  std::string_view before_name;
  std::string_view after_name;
  std::string_view closer;
  bool bare = false;                       // One call is the whole answer, and needs no opener.
  std::string_view also_before_name = {};  // What models write for it, where they are free to.

  [[nodiscard]] std::string head(std::string_view before, std::string_view name) const {
    return std::string(before).append(name).append(after_name);
  }
};

constexpr CallFrame frame_of(ToolFormat format) {
  switch (format) {
    case ToolFormat::hermes:
      return {"<tool_call>", "\n{\"name\": \"", R"(", "arguments": {)", "</tool_call>"};
    case ToolFormat::qwen_xml:
      return {"<tool_call>", "\n<function=", ">", "</tool_call>"};
    case ToolFormat::llama3:
      return {"<|python_tag|>",
              R"({"name": ")",
              R"(", "parameters": {)",
              "",
              true,
              R"({"type": "function", "name": ")"};
    default:
      return {};
  }
}

// The JSON types that a schema allows. It says nothing of them when all are false.
struct ValueTypes {
  bool string = false;
  bool number = false;
  bool boolean = false;
  bool null = false;
  bool container = false;

  bool operator==(const ValueTypes&) const = default;
};

struct Tool {
  std::map<std::string, ValueTypes, std::less<>> parameters = {};
  ValueTypes others = {};
  bool is_held = false;  // Decoding holds its arguments to their schema.
};

using Tools = std::map<std::string, Tool, std::less<>>;  // By name.

// A named function is `required`, with that tool alone.
enum class ToolPolicy : std::uint8_t { none, automatic, required };

// What one reply may hold. Its constraint and its parser both follow this.
struct ReplyFormat {
  ToolFormat tool_format = ToolFormat::none;  // Never `unknown`.
  Tools tools = {};
  ToolPolicy policy = ToolPolicy::none;
  bool parallel_calls = true;
  std::optional<std::size_t> reasoning_budget = {};
  RegionMarkers markers = {};
  bool starts_in_reasoning = false;

  [[nodiscard]] bool may_call() const {
    return tool_format != ToolFormat::none && policy != ToolPolicy::none;
  }
};

constexpr bool is_space(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

}  // namespace nextok::chat
