// tokenizer_test GGUF, on the vocabulary of the tiny model.

#include <string.h>

#include "check.h"

#define BOS 1
#define EOS 2
#define THINK 261

static void test_encoding(const nextok_tokenizer* tokenizer) {
  const char text[] = "a\0<think></s>";
  nextok_tokens* tokens = NULL;
  nextok_string* back = NULL;
  OK(nextok_tokenizer_encode(tokenizer, text, sizeof text - 1, NULL, &tokens));
  CHECK(tokens->count == sizeof text - 1);
  OK(nextok_tokenizer_decode(tokenizer, tokens->data, tokens->count, &back));
  CHECK(back->text_size == sizeof text - 1 && memcmp(back->text, text, sizeof text) == 0);
  nextok_string_free(back);
  nextok_tokens_free(tokens);

  const nextok_encode_options options = {sizeof options, .add_special = 1, .parse_special = 1};
  OK(nextok_tokenizer_encode(tokenizer, text, sizeof text - 1, &options, &tokens));
  CHECK(tokens->count == 5 && tokens->data[0] == BOS);
  CHECK(tokens->data[3] == THINK && tokens->data[4] == EOS);
  nextok_tokens_free(tokens);

  const nextok_token outside = 263;
  FAILS(INPUT, "263", nextok_tokenizer_decode(tokenizer, &outside, 1, &back));
  REFUSES_NULL("text", nextok_tokenizer_encode(tokenizer, NULL, 1, NULL, &tokens));
  REFUSES_HANDLE(nextok_tokenizer_encode(wrong_handle(), "", 0, NULL, &tokens));
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  nextok_tokenizer* tokenizer = NULL;
  FAILS(INPUT, "absent.json", nextok_tokenizer_new("absent.json", &tokenizer));
  OK(nextok_tokenizer_new(argv[1], &tokenizer));
  test_encoding(tokenizer);

  nextok_vocabulary* vocabulary = NULL;
  nextok_vocabulary_options options = {sizeof options, .adds_space_prefix = 1};
  FAILS(INPUT, "adds_space_prefix", nextok_tokenizer_vocabulary(tokenizer, &options, &vocabulary));
  OK(nextok_tokenizer_vocabulary(tokenizer, NULL, &vocabulary));
  nextok_tokenizer_free(tokenizer);
  nextok_token_info end;
  OK(nextok_vocabulary_token(vocabulary, EOS, &end));
  CHECK(end.kind == NEXTOK_TOKEN_END && end.byte_count == 4);
  nextok_vocabulary_free(vocabulary);
  if (!nextok_has_llama_cpp()) {
    FAILS(FAILED, "no llama.cpp", nextok_llama_check(NULL));
  }
  return 0;
}
