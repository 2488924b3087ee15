#pragma once

#include <cstddef>
#include <string_view>

#include "engine/autocomplete/last_typed.h"
#include "engine/prompt/prompt.h"
#include "model/tokenizer.h"
#include "nextok/engine/complete.h"

namespace nextok::engine {

// The prompt for a text that a person typed, and the suffix of the options. Markers that they spell
// stay text, user-defined ones too. Throws InputError, but leaves it to the engine to refuse a
// prompt that is only a little too long.
Tokenized typed_prompt(const model::Tokenizer& tokenizer, std::string_view text,
                       const CompleteOptions& options, std::size_t context,
                       LastTyped* last = nullptr);

}  // namespace nextok::engine
