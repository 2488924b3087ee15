#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "engine/autocomplete/encode_cache.h"
#include "engine/prompt/prompt.h"
#include "nextok/engine/complete.h"
#include "tokenizer/pipeline.h"

namespace nextok::engine {

struct TypedPrompt : Tokenized {
  void warn_of_cut(std::string warning) {
    warnings.push_back(std::move(warning));
    is_truncated = true;
  }

  bool is_truncated = false;
};

// The prompt for a typed text, its suffix and its snippets. All are encoded as plain text, so they
// never yield a special or user-defined token. Throws InputError, but leaves it to the engine to
// refuse a prompt that is only a little too long.
TypedPrompt typed_prompt(const tokenizer::Pipeline& tokenizer, std::string_view text,
                         const CompleteOptions& options, std::size_t context,
                         EncodeCache* cache = nullptr);

}  // namespace nextok::engine
