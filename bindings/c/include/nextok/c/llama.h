#pragma once

#include "nextok/c/base.h"
#include "nextok/c/settings.h"

#ifdef __cplusplus
extern "C" {
#endif

// nextok's sampler for apps that run llama.cpp themselves. docs/guides/llama-cpp.md is its manual.

struct llama_context;
struct llama_sampler;

// Makes a llama_sampler that does the work of a whole chain, and so stands last in one. Free it
// with llama_sampler_free, or give it to a chain. `vocabulary` is llama_vocab_n_tokens(), and
// `settings` is optional. If it fails to pick, llama_sampler_sample returns LLAMA_TOKEN_NULL.
nextok_status nextok_llama_new(int32_t vocabulary, const nextok_settings* settings,
                               struct llama_sampler** out);

// The rest take that sampler or a clone of it, and not a chain.

// Resets it, and gives it the prompt. `choice` is 0 for a request's first completion.
nextok_status nextok_llama_set_prompt(struct llama_sampler* sampler, const nextok_token* tokens,
                                      size_t count, uint32_t choice);

// Picks and accepts a token as llama_sampler_sample does, but builds no array of candidates.
nextok_status nextok_llama_sample(struct llama_sampler* sampler, struct llama_context* context,
                                  int32_t index, nextok_token* out);

// Fails with what made the last apply fail, or an accept since the last reset.
nextok_status nextok_llama_check(const struct llama_sampler* sampler);

// That of the settings, or else a fresh one, which each reset replaces.
nextok_status nextok_llama_seed(const struct llama_sampler* sampler, uint64_t* out);

#ifdef __cplusplus
}
#endif
