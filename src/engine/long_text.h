#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "model/tokenizer.h"

// For a text that may be far longer than the context. The work grows with the context alone.
namespace nextok::engine {

// Throws InputError if the start of the text is already well beyond the context. A text that is
// only a little too long passes, to be refused with its exact number of tokens.
void refuse_long_text(const model::Tokenizer& tokenizer, std::string_view text,
                      std::string_view role, std::size_t context);

// The offsets at which ever longer ends of the text start, and last 0. A text of ordinary length
// has only that. They seldom move as the text grows, so that a cache lasts.
std::vector<std::size_t> tail_starts(std::string_view text, std::size_t context);

}  // namespace nextok::engine
