#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "chat/jinja/template.h"
#include "engine/autocomplete/encode_cache.h"
#include "model/tokenizer.h"

namespace nextok::engine {

// Encodes a text so that every special or user-defined token in it stays ordinary text. Only with
// `starts_text` may the tokenizer add a leading space, and only then is `cache` used.
std::vector<Token> encode_plain_text(const model::Tokenizer& tokenizer, std::string_view text,
                                     bool starts_text, EncodeCache* cache = nullptr,
                                     const model::PromptLimits& limits = {});

// Encodes a rendered chat, without a BOS. A special token is recognised only where the template
// wrote all of it, never in a message. Otherwise the tokens are those of the joined text.
std::vector<Token> encode_spans(const model::Tokenizer& tokenizer,
                                std::span<const chat::Span> spans,
                                const model::PromptLimits& limits = {});

}  // namespace nextok::engine
