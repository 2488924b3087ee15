#pragma once

#include "nextok/c/base.h"
#include "nextok/c/reply.h"
#include "nextok/c/settings.h"
#include "nextok/c/text.h"
#include "nextok/c/tokenizer.h"

#ifdef __cplusplus
extern "C" {
#endif

// Holds one model at a time. Any thread may call it, and its sequences.
typedef struct nextok_engine nextok_engine;

typedef enum nextok_draft {
  NEXTOK_DRAFT_AUTO = 0,
  NEXTOK_DRAFT_NONE = 1,
  NEXTOK_DRAFT_LOOKUP = 2,
  NEXTOK_DRAFT_MODEL = 3,
  NEXTOK_DRAFT_MTP = 4,
  NEXTOK_DRAFT_32_BITS = 0x7FFFFFFF
} nextok_draft;

// docs/reference/options.md has the defaults.
typedef struct nextok_load_options {
  size_t struct_size;
  const char* runtime;  // "auto", "native" or "llamacpp".
  const char* kv;       // The type of the attention cache.
  size_t context;       // Tokens a sequence.
  size_t batch;         // The most prompt tokens in one forward pass.
  size_t parallel;      // How many replies are decoded at once.
  size_t threads;
  size_t idle_cache_bytes;
  int32_t gpu_layers;    // How many to offload.
  nextok_bool cpu_only;  // Offloads none.
  const char* draft_model;
  nextok_draft draft;
  uint32_t draft_tokens;
  // Follows the download and the import, in bytes. A total of 0 is unknown.
  void (*on_progress)(void* user, const char* task, uint64_t done, uint64_t total);
  void* user;
  size_t cache_memory;  // Bytes of all caches, busy and idle.
  // Any option of loading by its name, such as kv_rotate. A field above that is set wins over it.
  const nextok_settings* settings;
} nextok_load_options;

nextok_status nextok_engine_new(nextok_engine** out);

// `model` is a GGUF file, a folder with a checkpoint, or a name on the hub. `options` is optional.
// It is an error if the engine has a model.
nextok_status nextok_engine_load(nextok_engine* engine, const char* model,
                                 const nextok_load_options* options);

// Does nothing if there is no model.
// Cancels the calls that are running, a load too, waits for them, and frees the model. From one of
// their callbacks it does not wait. Later calls fail with NEXTOK_ERROR_NOT_LOADED: the engine's
// until it is loaded again, and its sequences' for good.
nextok_status nextok_engine_unload(nextok_engine* engine);

// Unloads it first. Its sequences must still be freed.
void nextok_engine_free(nextok_engine* engine);

typedef struct nextok_model_info {
  size_t struct_size;
  const char* runtime;
  const char* summary;  // One line for a log.
  const char* kv;
  size_t context;
  size_t parallel;
  const nextok_vocabulary* vocabulary;
} nextok_model_info;

// It is valid until the model is unloaded.
nextok_status nextok_engine_info(nextok_engine* engine, const nextok_model_info** out);

// `add_bos` adds one where the model wants it. Without `parse_special`, markers that the text
// spells stay text.
nextok_status nextok_engine_tokenize(nextok_engine* engine, const char* text, nextok_bool add_bos,
                                     nextok_bool parse_special, nextok_tokens** out);

// Give the prompt whole, in one way. What a cache holds of it is not evaluated again.
typedef struct nextok_request {
  size_t struct_size;
  const char* text;  // To be continued as it stands, after a BOS where the model wants one.
  const nextok_token* tokens;
  size_t token_count;
  const nextok_settings* settings;  // A field below that is set wins over the option of its name.
  const nextok_cancel* cancel;
  nextok_bool parse_special;  // For `text`.
  // A prompt too long for the context and its reply loses its oldest tokens, and is no error. The
  // first `keep_start` stay, and so does a start token.
  nextok_bool keep_end;
  size_t keep_start;
  // A JSON object with `messages`, and any other field of docs/reference/options.md, for the
  // model's template. Each step's pieces tell the answer from reasoning and tool calls.
  const char* chat;
  // One of these may hold the answer to `text` or `tokens`; `chat` has keys of the same names. A
  // keyword of the schema that is not enforced is an error. See docs/guides/structured-output.md.
  const char* json_schema;
  const char* grammar;           // In GBNF.
  const char* cache_scope;       // A cache serves only the requests of the scope that made it.
  nextok_bool no_cache;          // The request neither uses nor leaves a cache.
  nextok_bool allow_unenforced;  // For `json_schema`: such a keyword gets a warning instead.
} nextok_request;

// One token of a reply, or the end token after it.
typedef struct nextok_step {
  size_t struct_size;
  const char* text;  // What became final with it; the last step has all the rest.
  size_t text_size;
  const nextok_piece* pieces;  // The same text, by region.
  size_t piece_count;
  const nextok_record* record;  // Null unless logprob_level is "tokens".
  nextok_token token;
  nextok_bool ends;          // It is an end token or a stop token.
  nextok_bool end_was_best;  // An end token had the highest raw logit.
  nextok_finish finish;
} nextok_step;

// Runs on the thread that asked for the reply, and ends it by returning false. The step is valid
// until it returns. It is optional in every call.
typedef nextok_bool (*nextok_step_callback)(void* user, const nextok_step* step);

nextok_status nextok_engine_generate(nextok_engine* engine, const nextok_request* request,
                                     nextok_step_callback on_step, void* user, nextok_reply** out);

// Evaluates the prompt for later requests to start from, and picks nothing. The reply has only
// counts and warnings.
nextok_status nextok_engine_prefill(nextok_engine* engine, const nextok_request* request,
                                    nextok_reply** out);

// docs/reference/options.md says what these do.
typedef struct nextok_complete_options {
  size_t struct_size;
  const char* suffix;  // The text after the caret.
  size_t candidates;
  double min_confidence;
  // Unless they say otherwise: up to 32 tokens, healed, ending with the line or sentence.
  const nextok_settings* settings;
  const nextok_cancel* cancel;
  nextok_bool keep_end;
  uint32_t reserved;
  const char* cache_scope;  // As in nextok_request.
} nextok_complete_options;

typedef struct nextok_word {
  size_t struct_size;
  const char* text;  // With the white space and punctuation before it.
  size_t text_size;
  double confidence;  // The probability that the suggestion is right through this word.
} nextok_word;

typedef struct nextok_candidate {
  size_t struct_size;
  const char* text;  // The bytes to append.
  size_t text_size;
  double confidence;  // That of its first word.
  const nextok_reply* reply;
  const nextok_word* const* words;
  size_t word_count;
} nextok_candidate;

// It owns all that it points to.
typedef struct nextok_completion {
  size_t struct_size;
  const char* text;                           // That of the best candidate, or empty.
  const nextok_candidate* const* candidates;  // The most confident first.
  size_t candidate_count;
  const nextok_candidate* const* withheld;  // Those below min_confidence.
  size_t withheld_count;
  const char* const* warnings;
  size_t warning_count;
} nextok_completion;

void nextok_completion_free(nextok_completion* completion);

// Autocomplete, for every keystroke. `options` is optional.
nextok_status nextok_engine_complete(nextok_engine* engine, const char* text,
                                     const nextok_complete_options* options,
                                     nextok_step_callback on_step, void* user,
                                     nextok_completion** out);

// A prompt and its reply so far. Calls other than cancel take turns, so one from the callback of
// its own run is refused. After an error it goes on from the last token that was handed out.
typedef struct nextok_sequence nextok_sequence;

nextok_status nextok_sequence_new(nextok_engine* engine, nextok_sequence** out);
void nextok_sequence_free(nextok_sequence* sequence);

// Starts over with this prompt, and evaluates it.
nextok_status nextok_sequence_feed(nextok_sequence* sequence, const nextok_request* request);
// The next step, valid until the next call of this function; null once the reply has finished.
nextok_status nextok_sequence_next(nextok_sequence* sequence, const nextok_step** out);
// Streams the rest of the reply, and gives the whole of it.
nextok_status nextok_sequence_run(nextok_sequence* sequence, nextok_step_callback on_step,
                                  void* user, nextok_reply** out);
// Ends the reply where it is.
nextok_status nextok_sequence_finish(nextok_sequence* sequence, nextok_reply** out);
// The prompt and the tokens that were handed out; and going back to the first `length` of them.
nextok_status nextok_sequence_tokens(nextok_sequence* sequence, nextok_tokens** out);
nextok_status nextok_sequence_trim(nextok_sequence* sequence, size_t length);
// A copy that goes on the same, or with the random numbers of the optional `choice`.
nextok_status nextok_sequence_fork(nextok_sequence* sequence, const uint32_t* choice,
                                   nextok_sequence** out);
// Cancels the call that is running now, if any. A nextok_cancel also reaches one that is not yet.
nextok_status nextok_sequence_cancel(nextok_sequence* sequence);

typedef struct nextok_bytes {
  const void* data;
  size_t size;
} nextok_bytes;

void nextok_bytes_free(nextok_bytes* bytes);

// docs/guides/snapshots.md describes these. A restore that fails leaves the sequence as it was.
nextok_status nextok_sequence_save(nextok_sequence* sequence, nextok_bytes** out);
nextok_status nextok_sequence_restore(nextok_sequence* sequence, const void* data, size_t size);
nextok_status nextok_sequence_save_file(nextok_sequence* sequence, const char* path);
nextok_status nextok_sequence_restore_file(nextok_sequence* sequence, const char* path);
// The same, for the requests of a cache_scope to reuse.
nextok_status nextok_sequence_restore_scoped(nextok_sequence* sequence, const void* data,
                                             size_t size, const char* cache_scope);
nextok_status nextok_sequence_restore_file_scoped(nextok_sequence* sequence, const char* path,
                                                  const char* cache_scope);

#ifdef __cplusplus
}
#endif
