#pragma once

#include <cstddef>

#include "nextok/engine/prepare.h"
#include "nextok/json/text.h"

// What one request may bring and grow, as docs/reference/http-api.md lists it. Together these keep
// a request under 200 MB beside its cache, which `bench/load.py --only budget` measures.
namespace nextok::server {

// A number in a list takes 16 bytes in a tree, and a string, a key or a container about 100.
inline constexpr json::SizeLimits kBodyLimits = {.values = 1'500'000, .non_numbers = 300'000};
inline constexpr std::size_t kMaxFields = 256;

inline constexpr RequestLimits kRequestLimits = {.stops = 64,
                                                 .stop_bytes = 1024,
                                                 .stop_tokens = 4096,
                                                 .biases = std::size_t{1} << 17U,
                                                 .listed_tokens = std::size_t{1} << 18U,
                                                 .prompt_tokens = std::size_t{1} << 20U,
                                                 .choice_prompt_tokens = std::size_t{1} << 22U,
                                                 .keep_end_bytes = std::size_t{1} << 20U,
                                                 .reply_tokens = std::size_t{1} << 19U,
                                                 .reply_bytes = std::size_t{8} << 20U,
                                                 .keeps_logprobs = false,
                                                 .banned_strings = 4096,
                                                 .banned_bytes = std::size_t{128} << 10U};

inline constexpr std::size_t kMaxAlternatives = 20;

// Of all the texts that logit_bias has in place of ids.
inline constexpr std::size_t kMaxBiasTextBytes = std::size_t{128} << 10U;

// In a list that a dialect translates: items, messages, the blocks of one, or tools. The chat layer
// has its own limits on the result.
inline constexpr std::size_t kMaxTranslatedItems = 32'768;

// The prompts of one request, times its `n`.
inline constexpr std::size_t kMaxChoices = 128;
// Of all choices.
inline constexpr std::size_t kMaxEchoBytes = std::size_t{16} << 20U;
inline constexpr std::size_t kMaxEchoLogprobs = std::size_t{1} << 19U;

// Each choice has an even share of this.
inline constexpr std::size_t kMaxLogprobBytes = std::size_t{32} << 20U;  // Unless it is streamed.

// Of all candidates of an autocomplete request, whose logprobs are kept to the end.
inline constexpr std::size_t kMaxSuggestedTokens = 4096;

inline constexpr std::size_t kMaxTokenizeBytes = std::size_t{1} << 20U;
inline constexpr std::size_t kMaxDetokenizeIds = std::size_t{1} << 20U;
inline constexpr std::size_t kMaxDetokenizeBytes = std::size_t{8} << 20U;

// Of one source, such as the messages or a schema.
inline constexpr std::size_t kMaxWarnings = 256;

}  // namespace nextok::server
