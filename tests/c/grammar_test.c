// grammar_test GGUF, on the vocabulary of the tiny model.

#include <string.h>

#include "check.h"

#define EOS 2
#define BYTE(character) (3 + (character))
#define TOKENS 263

static int allows(nextok_matcher* matcher, nextok_token token) {
  uint32_t mask[(TOKENS + 31) / 32];
  OK(nextok_matcher_fill_mask(matcher, mask, sizeof mask / sizeof mask[0]));
  return (mask[token / 32] >> (token % 32) & 1U) != 0;
}

static int accepts(nextok_grammar_options options, const char* text) {
  nextok_grammar* grammar = NULL;
  nextok_bool result = 0;
  options.struct_size = sizeof options;
  OK(nextok_grammar_new(&options, &grammar));
  OK(nextok_grammar_accepts(grammar, text, strlen(text), &result));
  nextok_grammar_free(grammar);
  return result;
}

static void test_each_kind_of_grammar(void) {
  const char* const choices[] = {"a", "b"};
  const char* const schema = "{\"required\": [\"a\", \"b\"]}";
  CHECK(accepts((nextok_grammar_options){.choices = choices, .choice_count = 2}, "b"));
  CHECK(accepts((nextok_grammar_options){.gbnf = "root ::= [a]+"}, "aa"));
  CHECK(!accepts((nextok_grammar_options){.json_schema = schema}, "{\"b\":1,\"a\":1}"));
  CHECK(accepts((nextok_grammar_options){.json_schema = schema, .open_objects = 1},
                "{\"b\":1,\"a\":1}"));

  nextok_grammar* grammar = NULL;
  nextok_grammar_options options = {sizeof options, "{\"pattern\": \"(?i)a\"}"};
  FAILS(INPUT, "not enforced", nextok_grammar_new(&options, &grammar));
  options.allow_unenforced = 1;
  start_log();
  CHECK(accepts(options, "\"b\"") && logged("not enforced"));
  options.regex = "a";
  FAILS(INPUT, "one of", nextok_grammar_new(&options, &grammar));
  options.json_schema = NULL;
  FAILS(INPUT, "allow_unenforced needs json_schema", nextok_grammar_new(&options, &grammar));
}

static nextok_bool forward(void* user, const nextok_token* tokens, size_t count,
                           nextok_logits* logits) {
  (void)tokens;
  (void)count;
  *logits = (nextok_logits){user, TOKENS, NEXTOK_F32};
  return 1;
}

static void test_a_loop(nextok_matcher* matcher, const nextok_vocabulary* vocabulary) {
  float row[TOKENS] = {0};
  row[BYTE('z')] = 2;
  row[BYTE('7')] = 1;
  const nextok_token prompt = BYTE('a');
  const nextok_loop loop = {sizeof loop,       forward, row, &prompt, 1, .vocabulary = vocabulary,
                            .matcher = matcher};
  nextok_reply* reply = NULL;
  OK(nextok_decode(&loop, &reply));
  CHECK(same_text(reply->text, "no7"));
  nextok_reply_free(reply);
  OK(nextok_matcher_advance(matcher, BYTE('n')));
  FAILS(INPUT, "no tokens", nextok_decode(&loop, &reply));
  OK(nextok_matcher_rollback(matcher, 0));
}

static void test_steps(nextok_matcher* matcher) {
  nextok_string* bytes = NULL;
  nextok_tokens* tokens = NULL;
  OK(nextok_matcher_forced_bytes(matcher, &bytes));
  OK(nextok_matcher_forced_tokens(matcher, &tokens));
  CHECK(same_text(bytes->text, "no") && tokens->count == 2 && tokens->data[1] == BYTE('o'));
  nextok_string_free(bytes);
  nextok_tokens_free(tokens);

  nextok_matcher* fork = NULL;
  nextok_bool is_complete = 0;
  OK(nextok_matcher_advance(matcher, BYTE('n')));
  OK(nextok_matcher_advance(matcher, BYTE('o')));
  OK(nextok_matcher_fork(matcher, &fork));
  OK(nextok_matcher_advance(fork, BYTE('1')));
  OK(nextok_matcher_is_complete(fork, &is_complete));
  CHECK(is_complete && allows(fork, EOS) && !allows(matcher, EOS) && allows(matcher, BYTE('2')));
  nextok_matcher_free(fork);

  uint32_t word = 0;
  FAILS(INPUT, "forbids", nextok_matcher_advance(matcher, BYTE('x')));
  FAILS(INPUT, "needs 9 words", nextok_matcher_fill_mask(matcher, &word, 1));
  REFUSES_HANDLE(nextok_matcher_rollback(wrong_handle(), 0));
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  test_each_kind_of_grammar();

  nextok_tokenizer* tokenizer = NULL;
  nextok_vocabulary* vocabulary = NULL;
  nextok_token_index* index = NULL;
  nextok_grammar* grammar = NULL;
  nextok_matcher* matcher = NULL;
  const nextok_grammar_options options = {sizeof options, .regex = "no\\d"};
  OK(nextok_tokenizer_new(argv[1], &tokenizer));
  OK(nextok_tokenizer_vocabulary(tokenizer, NULL, &vocabulary));
  OK(nextok_token_index_new(vocabulary, tokenizer, &index));
  OK(nextok_grammar_new(&options, &grammar));
  OK(nextok_matcher_new(grammar, index, &matcher));
  nextok_grammar_free(grammar);
  nextok_token_index_free(index);
  nextok_tokenizer_free(tokenizer);
  test_a_loop(matcher, vocabulary);
  test_steps(matcher);
  nextok_matcher_free(matcher);
  nextok_vocabulary_free(vocabulary);
  return 0;
}
