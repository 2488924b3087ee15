#pragma once

// nextok's sampler for apps that run llama.cpp themselves. docs/guides/llama-cpp.md is its manual,
// and <nextok.h> has the same calls for C.

#include <llama.h>

#include <cstdint>
#include <span>

#include "nextok/sampling.h"  // IWYU pragma: export

namespace nextok::llama {

// A llama_sampler that does the work of a whole chain, and so stands last in one. Free it with
// llama_sampler_free, or give it to a chain. `vocabulary` is llama_vocab_n_tokens().
//
// apply selects a candidate and changes nothing else; accept adds a token to the reply; reset
// forgets the prompt and the reply. If apply fails, it leaves one candidate, LLAMA_TOKEN_NULL, and
// check() has the cause. Throws SettingError.
[[nodiscard]] llama_sampler* new_sampler(std::int32_t vocabulary, SamplingSettings settings);

// The rest take what new_sampler() returned, or a clone of it, and throw InputError for any other
// sampler, such as a chain.

// Resets the sampler, and gives it the prompt. A pick's position is the prompt's length plus the
// tokens accepted since. `choice` says which of a request's completions this is.
void set_prompt(llama_sampler* sampler, std::span<const Token> prompt, std::uint32_t choice = 0);

// Picks and accepts a token as llama_sampler_sample does, but builds no array of candidates.
// Throws LogitsError and InputError, and has then accepted nothing.
Token sample(llama_sampler* sampler, llama_context* context, std::int32_t index = -1);
Token sample(llama_sampler* sampler, Logits logits);

// Throws what made the last apply fail, or an accept since the last reset.
void check(const llama_sampler* sampler);

// The settings' seed. If they have none, a fresh seed, which each reset and set_prompt() replaces.
[[nodiscard]] std::uint64_t seed(const llama_sampler* sampler);

}  // namespace nextok::llama
