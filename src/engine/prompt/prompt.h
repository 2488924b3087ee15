#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/tokenizer.h"
#include "nextok/engine/model.h"

namespace nextok::engine {

using model::PromptLimits;

// Adds a warning for each byte that has no token, since llama.cpp skips those silently.
void warn_of_lost_bytes(const model::Tokenizer& tokenizer, std::string_view text,
                        Tokenized& prompt);

// Text to be continued as it stands, after a start token if the model wants one.
Tokenized raw_prompt(const ModelData& model, std::string_view text, bool parse_special,
                     const PromptLimits& limits);

// The context to allocate by default. A model's trained context can be millions of tokens, which is
// too much to allocate unasked.
std::size_t default_context(std::size_t trained_context, std::size_t prompt_tokens,
                            std::int64_t max_tokens);

// How many tokens can follow the prompt. Throws ContextExceeded, with both numbers, if none can.
std::size_t reply_room(std::size_t prompt_tokens, std::size_t context);

}  // namespace nextok::engine
