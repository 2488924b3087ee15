#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "chat/jinja/template.h"
#include "engine/autocomplete/last_typed.h"
#include "model/tokenizer.h"

namespace nextok::engine {

// The tokens of a text in which every marker stays text, user-defined ones too. Unless it
// `starts_text`, the tokenizer puts no space before it; if it does, `last` may save work.
std::vector<Token> spell(const model::Tokenizer& tokenizer, std::string_view text, bool starts_text,
                         LastTyped* last = nullptr, const model::PromptLimits& limits = {});

// The tokens of a rendered chat. A marker becomes its token only where the template wrote all of
// it; apart from that, they are those of the joined text. No BOS is added.
std::vector<Token> encode_spans(const model::Tokenizer& tokenizer,
                                std::span<const chat::Span> spans,
                                const model::PromptLimits& limits = {});

}  // namespace nextok::engine
