#pragma once

#include "nextok/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum nextok_token_kind {
  NEXTOK_TOKEN_TEXT = 0,
  NEXTOK_TOKEN_CONTROL = 1,  // Such as BOS. Its bytes are its spelling, and no part of the text.
  NEXTOK_TOKEN_UNUSED = 2,
  NEXTOK_TOKEN_END = 3,  // Ends a generation.
  NEXTOK_TOKEN_32_BITS = 0x7FFFFFFF
} nextok_token_kind;

typedef struct nextok_token_info {
  const char* bytes;  // They need not be whole UTF-8, and no NUL follows them.
  size_t byte_count;
  nextok_token_kind kind;
} nextok_token_info;

typedef enum nextok_region {
  NEXTOK_REGION_VISIBLE = 0,
  NEXTOK_REGION_REASONING = 1,
  NEXTOK_REGION_TOOL_CALL = 2,
  NEXTOK_REGION_MARKUP = 3,  // A marker that only frames the answer. No text starts in it.
  NEXTOK_REGION_32_BITS = 0x7FFFFFFF
} nextok_region;

// All that decoding knows of a tokenizer. Threads may share it, and it may be freed while a stream
// that was made from it lives.
typedef struct nextok_vocabulary nextok_vocabulary;

typedef struct nextok_vocabulary_options {
  size_t struct_size;
  // The text that opens and closes each region, such as "<think>".
  const char* reasoning_open;
  const char* reasoning_close;
  const char* tool_call_open;
  const char* tool_call_close;
  nextok_bool adds_space_prefix;  // As SentencePiece does.
  uint32_t reserved;
} nextok_vocabulary_options;

// `options` is optional.
nextok_status nextok_vocabulary_new(const nextok_token_info* tokens, size_t count,
                                    const nextok_vocabulary_options* options,
                                    nextok_vocabulary** out);
void nextok_vocabulary_free(nextok_vocabulary* vocabulary);
nextok_status nextok_vocabulary_size(const nextok_vocabulary* vocabulary, size_t* out);
// The bytes are the vocabulary's own.
nextok_status nextok_vocabulary_token(const nextok_vocabulary* vocabulary, nextok_token token,
                                      nextok_token_info* out);

// Whole characters of one region.
typedef struct nextok_piece {
  const char* text;
  size_t text_size;
  nextok_region region;
  nextok_bool is_marker;  // The text opens or closes the region.
} nextok_piece;

// The text that has just become final: joined, and by region.
typedef struct nextok_text {
  size_t struct_size;
  const char* text;
  size_t text_size;
  const nextok_piece* pieces;
  size_t piece_count;
  nextok_bool stopped;  // A stop string is complete, and further tokens are ignored.
} nextok_text;

// Turns tokens into text. It holds back only what may yet become a character, a marker or a stop
// string. One thread uses it at a time.
typedef struct nextok_stream nextok_stream;

typedef struct nextok_stream_options {
  size_t struct_size;
  const char* const* stop;
  size_t stop_count;
  nextok_region region;     // The one that the text starts in.
  nextok_bool starts_text;  // Drops the tokenizer's space prefix.
} nextok_stream_options;

// `options` is optional.
nextok_status nextok_stream_new(const nextok_vocabulary* vocabulary,
                                const nextok_stream_options* options, nextok_stream** out);
void nextok_stream_free(nextok_stream* stream);

// The text is valid until the stream's next call. Flush after the last token.
nextok_status nextok_stream_push(nextok_stream* stream, nextok_token token,
                                 const nextok_text** out);
nextok_status nextok_stream_flush(nextok_stream* stream, const nextok_text** out);

#ifdef __cplusplus
}
#endif
