#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "grammar/schema/types.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::chat {

struct CallFormat;

struct Tool {
  // The types that the schema allows for each argument, or 0 if it does not say. A format that
  // writes strings with no quotes needs them to tell "12" from 12.
  std::map<std::string, grammar::JsonTypes, std::less<>> parameters = {};
  grammar::JsonTypes others = 0;  // For an argument that is not listed.
  bool is_constrained = false;    // Decoding enforces the schema of its arguments.
};

using Tools = std::map<std::string, Tool, std::less<>>;  // By name.

// A request that names a function is `required`, with that tool alone.
enum class ToolChoice : std::uint8_t { none, automatic, required };

// What one reply may contain. Rendering a prompt makes it, and the reply's constraints and its
// parser both follow it, so that what is enforced is what is read.
struct ReplyFormat {
  const CallFormat* call_format = nullptr;  // Null with no tools, or with no known format for them.
  Tools tools = {};
  ToolChoice tool_choice = ToolChoice::none;
  bool parallel_calls = true;
  std::optional<std::size_t> reasoning_budget = {};
  RegionMarkers markers = {};
  bool starts_in_reasoning = false;

  [[nodiscard]] bool may_call() const {
    return call_format != nullptr && tool_choice != ToolChoice::none;
  }
  // Whether a call may come, and cannot be written on one line.
  [[nodiscard]] bool calls_need_line_breaks() const;
};

}  // namespace nextok::chat
