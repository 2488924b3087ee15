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

// A vocabulary may have no token for some bytes, and llama.cpp then skips them without a word.
void warn_of_lost_bytes(const model::Tokenizer& tokenizer, std::string_view text,
                        Tokenized& prompt);

// Text to be continued as it stands, after a start token if the model wants one.
Tokenized raw_prompt(const ModelData& model, std::string_view text, bool parse_special,
                     const PromptLimits& limits);

// The context to allocate if nobody names one. A model's own can be millions of tokens, too many to
// allocate idly.
std::size_t default_context(std::size_t trained_context, std::size_t prompt_tokens,
                            std::int64_t max_tokens);

// How many tokens can follow the prompt. Throws ContextExceeded, with both numbers, if none can.
std::size_t reply_room(std::size_t prompt_tokens, std::size_t context);

}  // namespace nextok::engine
