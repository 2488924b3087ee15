#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/tokenizer.h"
#include "nextok/token.h"

namespace nextok::engine {

class Model;

using model::ContextExceeded;
using model::PromptLimits;

// With no context asked for, the least that is allocated, and the room left for a reply of no
// stated length. A model's trained context can be millions of tokens, too many to allocate idly.
inline constexpr std::size_t kDefaultContext = 4096;
inline constexpr std::size_t kDefaultReplyRoom = 2048;

struct Prompt {
  std::vector<Token> tokens;
  std::vector<std::string> warnings;
};

// A vocabulary may have no token for some bytes, and llama.cpp then skips them without a word.
void warn_of_lost_bytes(const model::Tokenizer& tokenizer, std::string_view text, Prompt& prompt);

// Text to be continued as it stands. Control tokens that it spells are parsed.
Prompt raw_prompt(const Model& model, const std::string& text, const PromptLimits& limits = {});

// The context to allocate for a request that names none.
std::size_t default_context(std::size_t trained_context, std::size_t prompt_tokens,
                            std::optional<std::size_t> max_tokens);

// How many tokens can follow the prompt. Throws ContextExceeded, with both numbers, if none can.
std::size_t reply_room(std::size_t prompt_tokens, std::size_t context);

// For a max_tokens that is more than that room.
std::string cut_warning(std::size_t max_tokens, std::size_t room, std::size_t context);

}  // namespace nextok::engine
