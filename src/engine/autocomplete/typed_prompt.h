#pragma once

#include <cstddef>
#include <string_view>

#include "engine/autocomplete/encode_cache.h"
#include "engine/prompt/prompt.h"
#include "nextok/engine/complete.h"
#include "tokenizer/pipeline.h"

namespace nextok::engine {

// The prompt for a typed text and options.suffix. Both are encoded as plain text, so they never
// yield a special or user-defined token. Throws InputError, but leaves it to the engine to refuse a
// prompt that is only a little too long.
Tokenized typed_prompt(const tokenizer::Pipeline& tokenizer, std::string_view text,
                       const CompleteOptions& options, std::size_t context,
                       EncodeCache* cache = nullptr);

}  // namespace nextok::engine
