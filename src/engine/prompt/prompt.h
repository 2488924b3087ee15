#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat/jinja/template.h"
#include "nextok/engine/model.h"
#include "tokenizer/pipeline.h"

namespace nextok::engine {

using tokenizer::PromptLimits;

// Adds a warning for each byte that has no token, since the tokenizer drops those.
void warn_of_lost_bytes(const tokenizer::Pipeline& tokenizer, std::string_view text,
                        Tokenized& prompt);

// Encodes a rendered chat, without a BOS. A marker is recognised only where the template wrote all
// of it, never in a message.
std::vector<Token> encode_spans(const tokenizer::Pipeline& tokenizer,
                                std::span<const chat::Span> spans, const PromptLimits& limits);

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
