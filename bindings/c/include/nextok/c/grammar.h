#pragma once

#include "nextok/c/base.h"
#include "nextok/c/text.h"
#include "nextok/c/tokenizer.h"

#ifdef __cplusplus
extern "C" {
#endif

// A compiled grammar, which needs no model. Threads may share it.
typedef struct nextok_grammar nextok_grammar;

// Give exactly one of the first four. See docs/guides/structured-output.md.
typedef struct nextok_grammar_options {
  size_t struct_size;
  const char* json_schema;
  const char* gbnf;
  const char* regex;  // The whole text must match.
  const char* const* choices;
  size_t choice_count;
  // For `json_schema`: a keyword that is not enforced is a warning in the log, and no error.
  nextok_bool allow_unenforced;
  // For `json_schema`: keys come in any order, along with the undeclared ones that it allows.
  nextok_bool open_objects;
} nextok_grammar_options;

nextok_status nextok_grammar_new(const nextok_grammar_options* options, nextok_grammar** out);
void nextok_grammar_free(nextok_grammar* grammar);

// Whether a reply could be these `text_size` bytes.
nextok_status nextok_grammar_accepts(const nextok_grammar* grammar, const char* text,
                                     size_t text_size, nextok_bool* out);

// A vocabulary that is prepared for masks, with a bounded cache of them. Make one for a model;
// threads may share it.
typedef struct nextok_token_index nextok_token_index;

// `tokenizer` is optional. With it, forced text is written in the tokens that it gives. The index
// may outlive both.
nextok_status nextok_token_index_new(const nextok_vocabulary* vocabulary,
                                     const nextok_tokenizer* tokenizer, nextok_token_index** out);
void nextok_token_index_free(nextok_token_index* index);

// Follows one reply through a grammar. One thread uses it at a time. It may outlive its grammar and
// its index.
typedef struct nextok_matcher nextok_matcher;

nextok_status nextok_matcher_new(const nextok_grammar* grammar, const nextok_token_index* index,
                                 nextok_matcher** out);
// A matcher with the same tokens, which then goes its own way.
nextok_status nextok_matcher_fork(const nextok_matcher* matcher, nextok_matcher** out);
void nextok_matcher_free(nextok_matcher* matcher);

// Sets bit t % 32 of word t / 32 if token t may come next, and clears the others. It needs a word
// for every 32 tokens. End tokens are allowed once the text is complete.
nextok_status nextok_matcher_fill_mask(nextok_matcher* matcher, uint32_t* mask, size_t mask_words);

// Fails, and changes nothing, for a token that may not come next.
nextok_status nextok_matcher_advance(nextok_matcher* matcher, nextok_token token);
// Keeps only the first `size` tokens.
nextok_status nextok_matcher_rollback(nextok_matcher* matcher, size_t size);

// Whether the text may end here.
nextok_status nextok_matcher_is_complete(nextok_matcher* matcher, nextok_bool* out);
// The bytes that every continuation starts with, up to 256. They may end inside a character.
nextok_status nextok_matcher_forced_bytes(nextok_matcher* matcher, nextok_string** out);
// Those as the tokenizer writes them, less last tokens that a longer one could replace.
nextok_status nextok_matcher_forced_tokens(nextok_matcher* matcher, nextok_tokens** out);

#ifdef __cplusplus
}
#endif
