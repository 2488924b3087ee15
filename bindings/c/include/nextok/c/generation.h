#pragma once

#include "nextok/c/base.h"
#include "nextok/c/decode.h"
#include "nextok/c/reply.h"
#include "nextok/c/sampler.h"

#ifdef __cplusplus
extern "C" {
#endif

// One reply, a step at a time, for a runtime that runs its own loop over one sequence or many.
// Until the state says that it has finished:
//
// 1. Call nextok_generation_draft, if you want drafts.
// 2. Evaluate the state's `pending` tokens.
// 3. Give nextok_generation_step the rows of the last `row_count` of them.
// 4. Drop the last `rejected` tokens from the cache.
//
// One thread uses it at a time, and a callback must not call it.
typedef struct nextok_generation nextok_generation;

// Writes at most `limit` guesses at what follows the tokens, and their number to `draft_count`.
// The tokens are the prompt and the reply. Returning false fails the call.
typedef nextok_bool (*nextok_drafter)(void* user, const nextok_token* tokens, size_t count,
                                      nextok_token* drafts, size_t limit, size_t* draft_count);

// Only the prompt is required. The members that nextok_loop has too mean the same.
typedef struct nextok_generation_options {
  size_t struct_size;
  void* user;  // For every callback, until the generation is freed.
  const nextok_token* prompt;
  size_t prompt_count;
  const nextok_settings* settings;
  const nextok_vocabulary* vocabulary;
  nextok_bool (*on_token)(void* user, nextok_token token, const nextok_record* record);
  nextok_bool (*on_text)(void* user, const nextok_piece* piece);
  nextok_mask_callback mask;
  // By default, drafts are what followed the text's end where it occurred before. Whatever they
  // are, the reply is the same as without them.
  nextok_drafter drafter;
  size_t draft_tokens;  // The most in a step, up to 64. By default 8.
  // Drafts on every step that asks for them. By default fewer or none are made when the time from
  // nextok_generation_draft to nextok_generation_step shows that they do not pay.
  nextok_bool always_draft;
  uint32_t choice;
  const nextok_matcher* matcher;
} nextok_generation_options;

// What the runtime is to do next. It is valid until the generation's next call.
typedef struct nextok_generation_state {
  size_t struct_size;
  // At first the prompt, less what healing took off. Then the last pick, and any drafts.
  const nextok_token* pending;
  size_t pending_count;
  size_t row_count;  // One more than the drafts.
  // After a step, how many tokens must leave the cache: drafts, and with banned_strings perhaps
  // earlier tokens of the reply.
  size_t rejected;
  nextok_bool finished;
} nextok_generation_state;

nextok_status nextok_generation_new(const nextok_generation_options* options,
                                    nextok_generation** out);
void nextok_generation_free(nextok_generation* generation);

// Adds at most `limit` drafts to the pending tokens; none before the first step. A limit of 0 only
// gives the state. `sequences` is the size of the batch, all of which a draft delays.
nextok_status nextok_generation_draft(nextok_generation* generation, size_t limit, size_t sequences,
                                      const nextok_generation_state** out);

// Picks from each row in turn and calls back, as long as the picks agree with the drafts.
nextok_status nextok_generation_step(nextok_generation* generation, const nextok_logits* rows,
                                     size_t row_count, const nextok_generation_state** out);

// Delivers the text that was held back. Call it once, last; also after an error, or to stop early.
nextok_status nextok_generation_finish(nextok_generation* generation, nextok_reply** out);

#ifdef __cplusplus
}
#endif
