#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "grammar/schema/types.h"

namespace nextok::chat {

// The bytes that a tool's name may have. No reply format has to escape them.
inline constexpr std::string_view kNameBytes =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/";
inline constexpr std::uint8_t kMaxNameBytes = 128;

struct Tool {
  // The types that the schema allows for each argument, or 0 if it does not say. A format that
  // writes strings with no quotes needs them to tell "12" from 12.
  std::map<std::string, grammar::JsonTypes, std::less<>> parameters = {};
  grammar::JsonTypes others = 0;  // For an argument that is not listed.
  bool is_allowed = true;         // By tool_choice.
};

using Tools = std::map<std::string, Tool, std::less<>>;  // By name.

// What a request allows in its reply.
struct ReplyPolicy {
  Tools tools = {};
  bool requires_call = false;
  bool parallel_calls = true;
  std::optional<std::size_t> reasoning_budget = {};
  bool starts_in_reasoning = false;
  // A grammar applies to the answer. The reply may reason once, and is then the answer or calls.
  bool constrains_answer = false;

  [[nodiscard]] bool may_call() const {
    return std::ranges::any_of(tools, [](const auto& tool) { return tool.second.is_allowed; });
  }
};

}  // namespace nextok::chat
