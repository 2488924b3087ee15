#pragma once

#include "nextok/c/base.h"
#include "nextok/c/text.h"

#ifdef __cplusplus
extern "C" {
#endif

// It owns the array.
typedef struct nextok_tokens {
  const nextok_token* data;
  size_t count;
} nextok_tokens;

void nextok_tokens_free(nextok_tokens* tokens);

// It owns the text.
typedef struct nextok_string {
  const char* text;
  size_t text_size;
} nextok_string;

void nextok_string_free(nextok_string* string);

// A tokenizer with no model. Threads may share it.
typedef struct nextok_tokenizer nextok_tokenizer;

// `path` is a GGUF file, a tokenizer.json, a tokenizer.model, or a folder that has one of the last
// two.
nextok_status nextok_tokenizer_new(const char* path, nextok_tokenizer** out);
void nextok_tokenizer_free(nextok_tokenizer* tokenizer);

typedef struct nextok_encode_options {
  size_t struct_size;
  const nextok_cancel* cancel;
  nextok_bool
      add_special;  // Adds what the model wants around a whole text: usually BOS or nothing.
  // Markers that the text spells, such as <|im_start|>, become their tokens. Otherwise they are
  // ordinary text.
  nextok_bool parse_special;
} nextok_encode_options;

// The text is any `text_size` bytes. `options` is optional.
nextok_status nextok_tokenizer_encode(const nextok_tokenizer* tokenizer, const char* text,
                                      size_t text_size, const nextok_encode_options* options,
                                      nextok_tokens** out);

// Markers are spelled out, and bytes that are not UTF-8 become U+FFFD. To show a reply as it grows,
// use a nextok_stream.
nextok_status nextok_tokenizer_decode(const nextok_tokenizer* tokenizer, const nextok_token* tokens,
                                      size_t count, nextok_string** out);

// The vocabulary that the loops need, which may outlive the tokenizer. `options` is optional, and
// gives the markers of reasoning and tool calls. The tokenizer decides on the space prefix.
nextok_status nextok_tokenizer_vocabulary(const nextok_tokenizer* tokenizer,
                                          const nextok_vocabulary_options* options,
                                          nextok_vocabulary** out);

#ifdef __cplusplus
}
#endif
