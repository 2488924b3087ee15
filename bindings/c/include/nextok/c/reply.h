#pragma once

#include "nextok/c/base.h"
#include "nextok/c/sampler.h"
#include "nextok/c/text.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum nextok_finish {
  NEXTOK_FINISH_NONE = 0,  // The reply goes on.
  NEXTOK_FINISH_LENGTH = 1,
  NEXTOK_FINISH_END_TOKEN = 2,
  NEXTOK_FINISH_STOP_STRING = 3,
  NEXTOK_FINISH_CALLER = 4,
  NEXTOK_FINISH_32_BITS = 0x7FFFFFFF
} nextok_finish;

// One token's logprobs, as docs/reference/logprobs.md describes them.
typedef struct nextok_record {
  size_t struct_size;
  const char* bytes;
  size_t byte_count;
  const nextok_scores* raw;
  const nextok_scores* policy;
  nextok_token token;  // -1 for a reasoning token that is redacted.
  nextok_region region;
} nextok_record;

typedef struct nextok_logprobs {
  size_t struct_size;
  double raw_mean;
  double raw_min;
  double policy_mean;
  double policy_min;
  const nextok_record* const* records;  // None unless logprob_level is "tokens".
  size_t record_count;
} nextok_logprobs;

// It owns all that it points to.
typedef struct nextok_reply {
  size_t struct_size;
  const char* text;
  size_t text_size;
  // After a healed prompt that ends inside a character, the bytes of `text` that the prompt has.
  size_t replaced_bytes;
  const nextok_token* tokens;  // Without the end token.
  size_t token_count;
  const nextok_logprobs* logprobs;  // Null when logprob_level is "off".
  const char* const* warnings;
  size_t warning_count;
  uint64_t seed;
  size_t prompt_tokens;
  size_t cached_tokens;     // Those of them that a cache already held.
  size_t dropped_tokens;    // Those of them that keep_end left out.
  size_t evaluated_tokens;  // All that the model was given, the prompt and drafts included.
  double prefill_seconds;   // These two are measured by an engine only.
  double decode_seconds;
  nextok_finish finish;
  nextok_token end_token;   // Or -1.
  size_t reasoning_tokens;  // Of `tokens`.
} nextok_reply;

void nextok_reply_free(nextok_reply* reply);

#ifdef __cplusplus
}
#endif
