// The text stream and the loop, on a model that always gives the next id.

#include <string.h>

#include "check.h"

#define WORDS 8

static const nextok_token_info kWords[WORDS] = {{"<s>", 3, NEXTOK_TOKEN_CONTROL},
                                                {"a", 1},
                                                {"\xC3", 1},
                                                {"\xA9", 1},
                                                {"<t>", 3},
                                                {"b</t>", 5},
                                                {"c", 1},
                                                {"</s>", 4, NEXTOK_TOKEN_END}};
static const nextok_token kPrompt[] = {0};

typedef struct {
  float row[WORDS];
  nextok_token fails_at;
  nextok_token stops_at;
  size_t records;
  char text[64];
} Model;

static nextok_bool forward(void* user, const nextok_token* tokens, size_t count,
                           nextok_logits* logits) {
  Model* model = user;
  for (int id = 0; id < WORDS; ++id) {
    model->row[id] = id == tokens[count - 1] + 1 ? 9 : 0;
  }
  *logits = (nextok_logits){model->row, WORDS, NEXTOK_F32};
  return model->fails_at == 0 || tokens[count - 1] != model->fails_at;
}

static nextok_bool on_token(void* user, nextok_token token, const nextok_record* record) {
  Model* model = user;
  model->records += record != NULL && record->token == token;
  return token != model->stops_at;
}

static nextok_bool on_text(void* user, const nextok_piece* piece) {
  char* text = ((Model*)user)->text;
  memcpy(text + strlen(text), piece->text, piece->text_size + 1);
  return 1;
}

static const nextok_text* push(nextok_stream* stream, nextok_token token) {
  const nextok_text* text = NULL;
  OK(nextok_stream_push(stream, token, &text));
  return text;
}

static void test_the_stream(const nextok_vocabulary* vocabulary) {
  const char* const stop[] = {"cc"};
  const nextok_stream_options options = {sizeof options, stop, 1};
  nextok_stream* stream = NULL;
  OK(nextok_stream_new(vocabulary, &options, &stream));
  CHECK(push(stream, 2)->piece_count == 0 && same_text(push(stream, 3)->text, "é"));
  CHECK(push(stream, 4)->pieces[0].is_marker);
  const nextok_text* text = push(stream, 5);
  CHECK(text->piece_count == 2 && same_text(text->text, "b</t>") && text->text_size == 5);
  CHECK(same_text(text->pieces[0].text, "b") && text->pieces[0].region == NEXTOK_REGION_REASONING);
  CHECK(push(stream, 6)->text_size == 0 && push(stream, 6)->stopped);
  nextok_stream_free(stream);

  OK(nextok_stream_new(vocabulary, &options, &stream));
  push(stream, 6);
  OK(nextok_stream_flush(stream, &text));
  CHECK(same_text(text->text, "c") && !text->stopped);
  FAILS(INPUT, "8 is outside", nextok_stream_push(stream, WORDS, &text));
  REFUSES_NULL("out", nextok_stream_flush(stream, NULL));
  REFUSES_NULL("stream", nextok_stream_push(NULL, 1, &text));
  REFUSES_HANDLE(nextok_stream_flush(wrong_handle(), &text));
  nextok_stream_free(stream);
  REFUSES_NULL("vocabulary", nextok_stream_new(NULL, NULL, &stream));
  FAILS(INPUT, "region",
        nextok_stream_new(vocabulary, &(nextok_stream_options){sizeof options, .region = 3},
                          &stream));
}

static void test_the_vocabulary(const nextok_vocabulary* vocabulary) {
  nextok_vocabulary* made = NULL;
  nextok_token_info info;
  size_t size = 0;
  OK(nextok_vocabulary_size(vocabulary, &size));
  OK(nextok_vocabulary_token(vocabulary, 7, &info));
  CHECK(size == WORDS && info.kind == NEXTOK_TOKEN_END && memcmp(info.bytes, "</s>", 4) == 0);
  FAILS(INPUT, "-1 is outside", nextok_vocabulary_token(vocabulary, -1, &info));
  REFUSES_NULL("out", nextok_vocabulary_token(vocabulary, 1, NULL));
  REFUSES_NULL("vocabulary", nextok_vocabulary_size(NULL, &size));
  REFUSES_NULL("tokens", nextok_vocabulary_new(NULL, 1, NULL, &made));
  REFUSES_NULL("bytes", nextok_vocabulary_new(&(nextok_token_info){NULL, 1}, 1, NULL, &made));
  FAILS(INPUT, "kind", nextok_vocabulary_new(&(nextok_token_info){"a", 1, 4}, 1, NULL, &made));
  const nextok_vocabulary_options options = {sizeof options, .reserved = 1};
  FAILS(INPUT, "reserved", nextok_vocabulary_new(kWords, WORDS, &options, &made));
}

static void test_the_loop(const nextok_vocabulary* vocabulary, nextok_bool pipelined) {
  nextok_settings* settings = NULL;
  nextok_reply* reply = NULL;
  Model model = {.fails_at = 0};
  OK(nextok_settings_new(&settings));
  OK(nextok_settings_set_string(settings, "logprob_level", "tokens"));
  OK(nextok_settings_set_int(settings, "top_logprobs", 2));
  OK(nextok_settings_set_int(settings, "top_k", 2));
  nextok_loop loop = {sizeof loop, forward, &model,   kPrompt, 1,        settings,
                      vocabulary,  NULL,    on_token, on_text, pipelined};
  OK(nextok_decode(&loop, &reply));
  CHECK(same_text(reply->text, "aé<t>b</t>c") && same_text(model.text, reply->text));
  CHECK(reply->finish == NEXTOK_FINISH_END_TOKEN && reply->end_token == 7);
  CHECK(reply->warning_count == 1 && strstr(reply->warnings[0], "top_k") != NULL);
  const nextok_record* const* records = reply->logprobs->records;
  CHECK(reply->logprobs->record_count == 6 && model.records == 4 && records[4]->token == -1);
  CHECK(same_text(records[0]->raw->alternatives[0].bytes, "a") && records[0]->raw->logprob < 0);
  nextok_reply_free(reply);

  model = (Model){.stops_at = 3};
  OK(nextok_decode(&loop, &reply));
  CHECK(reply->finish == NEXTOK_FINISH_CALLER && same_text(reply->text, "aé"));
  nextok_reply_free(reply);
  model = (Model){.fails_at = 3};
  FAILS(FAILED, "forward", nextok_decode(&loop, &reply));
  CHECK(reply == NULL && same_text(model.text, "aé"));

  nextok_cancel* cancel = NULL;
  OK(nextok_cancel_new(&cancel));
  OK(nextok_cancel_set(cancel, 1));
  loop.cancel = cancel;
  FAILS(CANCELLED, "cancelled", nextok_decode(&loop, &reply));
  nextok_cancel_free(cancel);
  nextok_settings_free(settings);
}

static void test_bad_loops(void) {
  nextok_reply* reply = NULL;
  Model model = {.fails_at = 0};
  nextok_loop loop = {.struct_size = sizeof loop, .user = &model};
  REFUSES_NULL("loop", nextok_decode(NULL, &reply));
  REFUSES_NULL("out", nextok_decode(&loop, NULL));
  REFUSES_NULL("forward", nextok_decode(&loop, &reply));
  loop.forward = forward;
  FAILS(INPUT, "empty", nextok_decode(&loop, &reply));
  loop.prompt_count = 1;
  REFUSES_NULL("prompt", nextok_decode(&loop, &reply));
  loop.prompt = kPrompt;
  loop.on_text = on_text;
  FAILS(INPUT, "needs a vocabulary", nextok_decode(&loop, &reply));
  loop.vocabulary = wrong_handle();
  REFUSES_HANDLE(nextok_decode(&loop, &reply));
}

int main(void) {
  const nextok_vocabulary_options options = {sizeof options, "<t>", "</t>"};
  nextok_vocabulary* vocabulary = NULL;
  OK(nextok_vocabulary_new(kWords, WORDS, &options, &vocabulary));
  test_the_vocabulary(vocabulary);
  test_the_stream(vocabulary);
  test_the_loop(vocabulary, 0);
  test_the_loop(vocabulary, 1);
  test_bad_loops();
  nextok_vocabulary_free(vocabulary);
  return 0;
}
