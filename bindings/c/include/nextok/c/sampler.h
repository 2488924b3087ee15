#pragma once

#include "nextok/c/base.h"
#include "nextok/c/settings.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum nextok_logit_type {
  NEXTOK_F32 = 0,
  NEXTOK_F16 = 1,
  NEXTOK_BF16 = 2,
  NEXTOK_LOGIT_32_BITS = 0x7FFFFFFF
} nextok_logit_type;

// One row, which is only read. -inf marks a token that is not a candidate.
typedef struct nextok_logits {
  const void* data;
  size_t count;
  nextok_logit_type type;
} nextok_logits;

// Settings, a seed, and the tokens of one generation. One thread uses it at a time.
typedef struct nextok_sampler nextok_sampler;

// `settings` is optional. Those of a whole reply, such as max_tokens, are refused.
nextok_status nextok_sampler_new(const nextok_settings* settings, nextok_sampler** out);
nextok_status nextok_sampler_clone(const nextok_sampler* sampler, nextok_sampler** out);
void nextok_sampler_free(nextok_sampler* sampler);

// That of the settings, or else the fresh one that the sampler took when it was made.
nextok_status nextok_sampler_seed(const nextok_sampler* sampler, uint64_t* out);

// Starts over, with this prompt and no reply.
nextok_status nextok_sampler_set_prompt(nextok_sampler* sampler, const nextok_token* tokens,
                                        size_t count);
// Adds a token to the reply; and takes the last `count` off it.
nextok_status nextok_sampler_accept(nextok_sampler* sampler, nextok_token token);
nextok_status nextok_sampler_undo(nextok_sampler* sampler, size_t count);

typedef struct nextok_alternative {
  double logprob;
  const char* bytes;  // Empty where there is no vocabulary. They need not be whole UTF-8.
  size_t byte_count;
  nextok_token token;
} nextok_alternative;

// A token under one distribution, in nats.
typedef struct nextok_scores {
  size_t struct_size;
  double logprob;
  double entropy;
  double margin;                           // The best logprob less the second best.
  const nextok_alternative* alternatives;  // The best tokens, best first.
  size_t alternative_count;
} nextok_scores;

typedef struct nextok_pick_options {
  size_t struct_size;
  // Token t is allowed when bit t % 32 of word t / 32 is set, as in XGrammar and llguidance.
  const uint32_t* mask;
  size_t mask_words;
  const uint32_t* position;  // By default, how many tokens the prompt and the reply have.
  // Where to put the token's scores under the untouched row, and under the distribution that it
  // was drawn from. They are valid until the sampler's next pick.
  const nextok_scores** raw;
  const nextok_scores** policy;
  uint32_t alternatives;  // How many those list.
  uint32_t choice;        // Which of a request's completions this is.
} nextok_pick_options;

// Picks a token, and accepts it. `options` is optional.
nextok_status nextok_sampler_sample(nextok_sampler* sampler, const nextok_logits* logits,
                                    const nextok_pick_options* options, nextok_token* out);
// Only picks, so that a second call has the same random numbers.
nextok_status nextok_sampler_pick(nextok_sampler* sampler, const nextok_logits* logits,
                                  const nextok_pick_options* options, nextok_token* out);

#ifdef __cplusplus
}
#endif
