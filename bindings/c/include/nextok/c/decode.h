#pragma once

#include "nextok/c/base.h"
#include "nextok/c/grammar.h"
#include "nextok/c/reply.h"
#include "nextok/c/sampler.h"
#include "nextok/c/settings.h"
#include "nextok/c/text.h"

#ifdef __cplusplus
extern "C" {
#endif

// Gives the model these tokens, and points `logits` at the row after the last. The row must last
// until the next call. Returning false fails the loop.
typedef nextok_bool (*nextok_forward)(void* user, const nextok_token* tokens, size_t count,
                                      nextok_logits* logits);

// Given the reply so far, points `mask` at `mask_words` words, in which bit t % 32 of word t / 32
// allows token t. Tokens past them are forbidden, and leaving it null allows all. The words must
// last until the next call. The reply may end in drafts, so it can be shorter at that call than at
// this one. Returning false fails the loop.
typedef nextok_bool (*nextok_mask_callback)(void* user, const nextok_token* reply, size_t count,
                                            const uint32_t** mask, size_t* mask_words);

// One reply from a model that you run yourself. Only `forward` and the prompt are required.
typedef struct nextok_loop {
  size_t struct_size;
  nextok_forward forward;  // First gets the prompt, less what healing took off, then each token.
  void* user;              // For every callback.
  const nextok_token* prompt;
  size_t prompt_count;
  const nextok_settings* settings;
  const nextok_vocabulary* vocabulary;  // With none, the reply has tokens and no text.
  const nextok_cancel* cancel;
  // These run on the calling thread, and end the reply by returning false. What they get is valid
  // until they return. The record is null unless logprob_level is "tokens".
  nextok_bool (*on_token)(void* user, nextok_token token, const nextok_record* record);
  nextok_bool (*on_text)(void* user, const nextok_piece* piece);
  // After the prompt, `forward` runs on another thread while those two run, and so may be given a
  // token past the reply's end.
  nextok_bool pipelined;
  uint32_t choice;                // Which of a request's completions this is.
  nextok_mask_callback mask;      // It runs on the thread that picks.
  const nextok_matcher* matcher;  // One with no tokens yet. The loop works on a copy.
} nextok_loop;

// No callback is running once it returns.
nextok_status nextok_decode(const nextok_loop* loop, nextok_reply** out);

#ifdef __cplusplus
}
#endif
