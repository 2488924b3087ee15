#pragma once

#include <set>
#include <span>
#include <string_view>

#include "nextok/decode/vocabulary.h"

namespace nextok::chat {

// A model's markers of reasoning and of tool calls: those of the known formats that the source of
// its chat template uses, or else that are among its added tokens.
RegionMarkers find_markers(const std::set<std::string_view>& added_tokens,
                           std::string_view chat_template);

// Control tokens that models write inside a reply, and that must therefore stay pickable.
std::span<const std::string_view> inner_markers();

}  // namespace nextok::chat
