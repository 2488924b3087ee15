#pragma once

#include <cstddef>
#include <vector>

#include "nextok/decode/vocabulary.h"

namespace nextok::bench {

// Random words in the proportions of a real vocabulary: half start with a space, one in a hundred
// holds a line break, and the last 256 ids are control tokens and padding. None ends a generation.
std::vector<TokenInfo> made_up_tokens(std::size_t size);

inline VocabularyOptions thinking_options() {
  return {.markers = {"<think>", "</think>", "<tool_call>", "</tool_call>"}};
}

}  // namespace nextok::bench
