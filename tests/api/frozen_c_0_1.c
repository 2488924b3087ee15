// A program written against the C header of release 0.1. Its argument is a tiny model.

#include <nextok.h>
#include <stdio.h>
#include <string.h>

#define NEED(condition)                                              \
  if (!(condition)) {                                                \
    fprintf(stderr, "line %d: %s\n", __LINE__, nextok_last_error()); \
    return 1;                                                        \
  }
#define TRY(call) NEED((call) == NEXTOK_OK)

static const float kRow[] = {1, 3, 3, -2, 2.5F, 0};

static nextok_bool forward(void* user, const nextok_token* tokens, size_t count,
                           nextok_logits* logits) {
  *logits = (nextok_logits){.data = kRow, .count = 6, .type = NEXTOK_F32};
  return user == NULL && tokens != NULL && count > 0;
}

static nextok_bool count_step(void* user, const nextok_step* step) {
  *(size_t*)user += !step->ends;
  return 1;
}

int main(int argc, char** argv) {
  NEED(argc == 2);
  nextok_settings* settings;
  TRY(nextok_settings_new(&settings));
  TRY(nextok_settings_set_float(settings, "temperature", 1));
  TRY(nextok_settings_set_float(settings, "frequency_penalty", 0.5));
  TRY(nextok_settings_set_int(settings, "seed", 42));
  NEED(nextok_settings_set_int(settings, "no_such_setting", 1) == NEXTOK_ERROR_SETTING);

  nextok_sampler* sampler;
  nextok_token tokens[4];
  const nextok_logits logits = {.data = kRow, .count = 6, .type = NEXTOK_F32};
  TRY(nextok_sampler_new(settings, &sampler));
  for (int step = 0; step < 4; ++step) {
    TRY(nextok_sampler_sample(sampler, &logits, NULL, &tokens[step]));
  }
  NEED(tokens[0] == 2 && tokens[1] == 5 && tokens[2] == 4 && tokens[3] == 2);
  nextok_sampler_free(sampler);

  nextok_vocabulary* vocabulary;
  nextok_stream* stream;
  const nextok_text* text;
  const nextok_token_info word = {.bytes = "hi", .byte_count = 2, .kind = NEXTOK_TOKEN_TEXT};
  TRY(nextok_vocabulary_new(&word, 1, NULL, &vocabulary));
  TRY(nextok_stream_new(vocabulary, NULL, &stream));
  TRY(nextok_stream_push(stream, 0, &text));
  NEED(strcmp(text->text, "hi") == 0 && text->pieces[0].region == NEXTOK_REGION_VISIBLE);
  nextok_stream_free(stream);
  nextok_vocabulary_free(vocabulary);

  nextok_reply* reply;
  TRY(nextok_settings_set_int(settings, "max_tokens", 6));
  TRY(nextok_settings_set_bool(settings, "ignore_eos", 1));
  const nextok_loop loop = {.struct_size = sizeof loop,
                            .forward = forward,
                            .prompt = tokens,
                            .prompt_count = 4,
                            .settings = settings};
  TRY(nextok_decode(&loop, &reply));
  NEED(reply->token_count == 6 && reply->finish == NEXTOK_FINISH_LENGTH && reply->seed == 42);
  nextok_reply_free(reply);

  nextok_engine* engine;
  nextok_sequence* sequence;
  nextok_bytes* snapshot;
  nextok_reply* resumed;
  nextok_completion* completion;
  size_t steps = 0;
  const nextok_load_options options = {.struct_size = sizeof options, .context = 128, .threads = 1};
  const nextok_request request = {.struct_size = sizeof request, .text = "a", .settings = settings};
  TRY(nextok_engine_new(&engine));
  TRY(nextok_engine_load(engine, argv[1], &options));
  TRY(nextok_engine_generate(engine, &request, count_step, &steps, &reply));
  TRY(nextok_sequence_new(engine, &sequence));
  TRY(nextok_sequence_feed(sequence, &request));
  TRY(nextok_sequence_save(sequence, &snapshot));
  TRY(nextok_sequence_restore(sequence, snapshot->data, snapshot->size));
  TRY(nextok_sequence_run(sequence, NULL, NULL, &resumed));
  NEED(steps == 6 && strcmp(resumed->text, reply->text) == 0);
  TRY(nextok_engine_complete(engine, "a b", NULL, NULL, NULL, &completion));
  NEED(completion->candidate_count == 1);
  TRY(nextok_engine_unload(engine));
  NEED(nextok_sequence_trim(sequence, 1) == NEXTOK_ERROR_NOT_LOADED);
  nextok_completion_free(completion);
  nextok_bytes_free(snapshot);
  nextok_reply_free(resumed);
  nextok_reply_free(reply);
  nextok_sequence_free(sequence);
  nextok_engine_free(engine);
  nextok_settings_free(settings);
  return 0;
}
