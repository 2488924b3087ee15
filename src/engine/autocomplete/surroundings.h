#pragma once

// The parts of an autocomplete prompt around the typed text: the snippets and the suffix.

#include <cstddef>
#include <string_view>
#include <vector>

#include "engine/autocomplete/typed_prompt.h"

namespace nextok::engine {

using Tokens = std::vector<Token>;

// For each token that is wanted. Ordinary text has about four bytes to a token.
inline constexpr std::size_t kAmpleBytes = 16;

inline void append(Tokens& tokens, const Tokens& more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

// Throws InputError, which counts the bad byte's place from `offset`.
void check_utf8(std::string_view text, std::string_view role, std::size_t offset = 0);

// With keep_end, only the newest snippets that fit half of the context stay. Which those are does
// not depend on the text, so their cache lasts while it is typed.
void add_snippets(const tokenizer::Pipeline& tokenizer, const CompleteOptions& options,
                  PromptLimits limits, TypedPrompt& prompt);

// With keep_end, a suffix of more than `room` tokens keeps only its start, in an eighth of the
// context. The text before the caret tells the model more. `prompt` gets only warnings.
Tokens suffix_tokens(const tokenizer::Pipeline& tokenizer, const CompleteOptions& options,
                     std::size_t room, const PromptLimits& limits, TypedPrompt& prompt);

}  // namespace nextok::engine
