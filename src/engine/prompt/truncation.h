#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "nextok/token.h"

namespace nextok::engine {

// The tokens that keep_end leaves for a prompt, so that a reply has room too.
std::size_t prompt_room(std::int64_t max_tokens, std::size_t context);

// Drops the oldest tokens of the range [first, first + size) until the context has room for a reply
// of `max_tokens`. The last token of the range always stays. Returns how many it dropped.
std::size_t drop_oldest(std::vector<Token>& tokens, std::size_t first, std::size_t size,
                        std::int64_t max_tokens, std::size_t context);

std::string dropped_warning(std::size_t dropped, std::size_t context);

}  // namespace nextok::engine
