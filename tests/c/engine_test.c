// The engine, on a tiny model whose card has temperature 1.5 and top_k 3, and whose chat template
// puts "b" before a message.

#include <stdio.h>
#include <string.h>

#include "models.h"

static nextok_bool join_text(void* user, const nextok_step* step) {
  size_t* size = user;
  *size += step->text_size;
  CHECK(step->record->token == step->token);
  return 1;
}

static void test_loading(void) {
  nextok_engine* engine = NULL;
  const nextok_model_info* info = NULL;
  nextok_load_options options = load_options();
  REFUSES_NULL("out", nextok_engine_new(NULL));
  OK(nextok_engine_new(&engine));
  REFUSES_NULL("engine", nextok_engine_load(NULL, model_path(), NULL));
  REFUSES_NULL("model", nextok_engine_load(engine, NULL, NULL));
  FAILS(INPUT, "no.gguf", nextok_engine_load(engine, "./no.gguf", NULL));
  options.gpu_layers = options.cpu_only = 1;
  FAILS(SETTING, "cpu_only", nextok_engine_load(engine, model_path(), &options));
  options.gpu_layers = 0;
  options.draft = 5;
  FAILS(INPUT, "draft", nextok_engine_load(engine, model_path(), &options));
  options.draft = NEXTOK_DRAFT_AUTO;
  options.kv = "f7";
  FAILS(INPUT, "f7", nextok_engine_load(engine, model_path(), &options));
  FAILS(NOT_LOADED, "no model", nextok_engine_info(engine, &info));

  options.kv = "f32";
  start_log();
  OK(nextok_engine_load(engine, model_path(), &options));
  OK(nextok_engine_info(engine, &info));
  CHECK(info->context == 256 && info->parallel == 2 && same_text(info->kv, "f32"));
  CHECK(same_text(info->runtime, options.runtime) && logged(info->summary));
  CHECK(logged("1 llama_model_loader: loaded meta data") == same_text(info->runtime, "llamacpp"));
  nextok_set_log(NULL, NULL);
  size_t size = 0;
  OK(nextok_vocabulary_size(info->vocabulary, &size));
  CHECK(size == 263);
  FAILS(INPUT, "already", nextok_engine_load(engine, model_path(), &options));
  nextok_engine_free(engine);
}

static void test_settings_fall_back_on_the_card(nextok_engine* engine) {
  nextok_settings* settings = seeded(12);
  OK(nextok_settings_set_string(settings, "logprob_level", "tokens"));
  OK(nextok_settings_set_int(settings, "top_logprobs", 9));
  const nextok_request request = {sizeof request, "a b", .settings = settings};
  nextok_reply* reply = NULL;
  size_t streamed = 0;
  OK(nextok_engine_generate(engine, &request, join_text, &streamed, &reply));
  CHECK(streamed == reply->text_size && reply->token_count == 12 && reply->seed == 7);
  CHECK(reply->finish == NEXTOK_FINISH_LENGTH && reply->warning_count == 0);
  CHECK(reply->logprobs->records[0]->policy->alternative_count == 3);
  nextok_reply_free(reply);

  OK(nextok_settings_set_int(settings, "top_k", 0));  // The default, which still beats the card.
  reply = generate(engine, &request);
  CHECK(reply->logprobs->records[0]->policy->alternative_count == 9);
  nextok_reply_free(reply);
  OK(nextok_settings_set_float(settings, "temperature", 0));
  reply = generate(engine, &request);
  CHECK(reply->warning_count == 1 && strstr(reply->warnings[0], "seed") != NULL);
  nextok_reply_free(reply);
  nextok_settings_free(settings);
}

static void test_prefill_and_truncation(nextok_engine* engine) {
  char text[301] = "";
  memset(text, 'c', 300);
  nextok_tokens* tokens = NULL;
  OK(nextok_engine_tokenize(engine, text, 1, 0, &tokens));
  CHECK(tokens->data[0] == 1 && tokens->count > 300);
  nextok_settings* settings = seeded(8);
  nextok_request request = {sizeof request, NULL, tokens->data, tokens->count, settings};
  nextok_reply* reply = NULL;
  FAILS(INPUT, "context of 256", nextok_engine_prefill(engine, &request, &reply));
  request.keep_end = 1;
  OK(nextok_engine_prefill(engine, &request, &reply));
  CHECK(reply->token_count == 0 && reply->dropped_tokens == 62 && reply->warning_count == 1);
  nextok_reply_free(reply);
  reply = generate(engine, &request);
  CHECK(reply->token_count == 8 && reply->cached_tokens == tokens->count - 62 - 1);
  nextok_reply_free(reply);
  nextok_settings_free(settings);
  nextok_tokens_free(tokens);
}

static void check_goes_on_as(nextok_sequence* sequence, const nextok_reply* wanted, int same) {
  nextok_reply* reply = NULL;
  OK(nextok_sequence_run(sequence, NULL, NULL, &reply));
  CHECK(same_tokens(reply, wanted) == same);
  nextok_reply_free(reply);
}

static void test_sequences_and_snapshots(nextok_engine* engine) {
  nextok_settings* settings = seeded(20);
  const nextok_request request = {sizeof request, "b a", .settings = settings};
  nextok_reply* whole = generate(engine, &request);
  nextok_sequence* sequence = NULL;
  nextok_sequence* fork = NULL;
  const nextok_step* step = NULL;
  nextok_bytes* saved = NULL;
  nextok_tokens* tokens = NULL;
  char file[1024];
  snprintf(file, sizeof file, "%s.state", model_path());
  OK(nextok_sequence_new(engine, &sequence));
  FAILS(INPUT, "no prompt", nextok_sequence_next(sequence, &step));
  OK(nextok_sequence_feed(sequence, &request));
  nextok_settings_free(settings);
  OK(nextok_sequence_next(sequence, &step));
  CHECK(step->token == whole->tokens[0] && step->finish == NEXTOK_FINISH_NONE);
  OK(nextok_sequence_save(sequence, &saved));
  OK(nextok_sequence_save_file(sequence, file));
  OK(nextok_sequence_fork(sequence, &(uint32_t){1}, &fork));
  check_goes_on_as(fork, whole, 0);
  check_goes_on_as(sequence, whole, 1);
  OK(nextok_sequence_next(sequence, &step));
  CHECK(step == NULL);

  FAILS(SNAPSHOT, "cut short", nextok_sequence_restore(fork, saved->data, saved->size - 1));
  OK(nextok_sequence_restore(fork, saved->data, saved->size));
  check_goes_on_as(fork, whole, 1);
  OK(nextok_sequence_restore_file(fork, file));
  OK(nextok_sequence_tokens(fork, &tokens));
  CHECK(tokens->count == whole->prompt_tokens + 1);
  OK(nextok_sequence_trim(sequence, tokens->count + 1));
  nextok_reply_free(whole);
  OK(nextok_sequence_finish(sequence, &whole));
  CHECK(whole->token_count == 2 && whole->finish == NEXTOK_FINISH_CALLER);

  REFUSES_NULL("request", nextok_sequence_feed(sequence, NULL));
  FAILS(INPUT, "not 0", nextok_sequence_trim(sequence, 0));
  REFUSES_NULL("data", nextok_sequence_restore(sequence, NULL, 9));
  REFUSES_NULL("path", nextok_sequence_save_file(sequence, NULL));
  REFUSES_NULL("path", nextok_sequence_restore_file(sequence, NULL));
  nextok_reply_free(whole);
  nextok_tokens_free(tokens);
  nextok_bytes_free(saved);
  nextok_sequence_free(fork);
  nextok_sequence_free(sequence);
}

static void test_autocomplete(nextok_engine* engine) {
  nextok_complete_options options = {.struct_size = sizeof options, .candidates = 3};
  nextok_settings* settings = seeded(5);
  nextok_completion* completion = NULL;
  options.settings = settings;
  OK(nextok_engine_complete(engine, "a b", &options, NULL, NULL, &completion));
  const nextok_candidate* const* candidates = completion->candidates;
  CHECK(completion->candidate_count == 3 && same_text(completion->text, candidates[0]->text));
  CHECK(candidates[0]->confidence >= candidates[2]->confidence);
  CHECK(candidates[1]->reply->token_count <= 5);
  const nextok_word* first = candidates[0]->words[0];
  CHECK(candidates[0]->word_count >= 1 && first->confidence == candidates[0]->confidence);
  CHECK(first->text_size != 0 && memcmp(first->text, completion->text, first->text_size) == 0);
  nextok_completion_free(completion);
  options.min_confidence = 1;
  OK(nextok_engine_complete(engine, "a b", &options, NULL, NULL, &completion));
  CHECK(completion->withheld_count == 3 && same_text(completion->text, ""));
  nextok_completion_free(completion);
  options.suffix = "b";
  FAILS(INPUT, "suffix", nextok_engine_complete(engine, "a", &options, NULL, NULL, &completion));
  REFUSES_NULL("text", nextok_engine_complete(engine, NULL, NULL, NULL, NULL, &completion));
  nextok_settings_free(settings);
}

static void test_chat(nextok_engine* engine) {
  nextok_settings* settings = seeded(8);
  nextok_request request = {sizeof request, "bcc", .settings = settings};
  nextok_reply* raw = generate(engine, &request);
  nextok_reply* reply = NULL;
  request.chat = "{\"messages\": [{\"role\": \"user\", \"content\": \"cc\"}]}";
  FAILS(INPUT, "one of", nextok_engine_generate(engine, &request, NULL, NULL, &reply));
  request.text = NULL;
  reply = generate(engine, &request);
  CHECK(same_tokens(reply, raw));
  nextok_reply_free(reply);
  request.chat = "{\"mesages\": []}";
  CHECK(nextok_engine_prefill(engine, &request, &reply) != NEXTOK_OK);
  CHECK(strstr(nextok_last_error(), "mesages") != NULL);
  nextok_reply_free(raw);
  nextok_settings_free(settings);
}

static void check_answer(nextok_engine* engine, const nextok_request* request, const char* text,
                         const char* warning) {
  nextok_reply* reply = generate(engine, request);
  CHECK(same_text(reply->text, text) && reply->finish == NEXTOK_FINISH_END_TOKEN);
  CHECK(warning != NULL ? reply->warning_count == 1 && strstr(reply->warnings[0], warning) != NULL
                        : reply->warning_count == 0);
  nextok_reply_free(reply);
}

// Reasoning is free, and a random model never ends it.
static nextok_settings* without_reasoning(nextok_engine* engine) {
  nextok_settings* settings = NULL;
  nextok_tokens* tokens = NULL;
  OK(nextok_settings_new(&settings));
  OK(nextok_engine_tokenize(engine, "<think><", 0, 1, &tokens));
  OK(nextok_settings_set_tokens(settings, "banned_tokens", tokens->data, tokens->count));
  nextok_tokens_free(tokens);
  return settings;
}

static void test_structured_output(nextok_engine* engine) {
  nextok_settings* settings = without_reasoning(engine);
  nextok_request request = {sizeof request, "a", .settings = settings,
                            .grammar = "root ::= \"yes\""};
  nextok_reply* reply = NULL;
  check_answer(engine, &request, "yes", NULL);
  request.json_schema = "{\"const\": 42, \"pattern\": \"(?i)\"}";
  FAILS(INPUT, "cannot go with", nextok_engine_generate(engine, &request, NULL, NULL, &reply));
  request.grammar = NULL;
  FAILS(INPUT, "allow_unenforced", nextok_engine_generate(engine, &request, NULL, NULL, &reply));
  request.allow_unenforced = 1;
  check_answer(engine, &request, "42", "pattern");
  request.allow_unenforced = 0;
  request.json_schema = "{";
  FAILS(INPUT, "json_schema", nextok_engine_generate(engine, &request, NULL, NULL, &reply));
  request.text = NULL;
  request.chat =
      "{\"messages\": [{\"role\": \"user\", \"content\": \"c\"}], \"json_schema\": {\"const\": 7}}";
  FAILS(INPUT, "beside chat", nextok_engine_generate(engine, &request, NULL, NULL, &reply));
  request.json_schema = NULL;
  check_answer(engine, &request, "7", NULL);
  OK(nextok_settings_set_string(settings, "stop", "7"));
  check_answer(engine, &request, "7", "stop has no effect");
  nextok_settings_free(settings);
}

static void test_options_by_name(nextok_engine* engine) {
  nextok_settings* settings = without_reasoning(engine);
  const nextok_request request = {sizeof request, "a", .settings = settings};
  nextok_reply* reply = NULL;
  FAILS(INPUT, "json_schema: not JSON", nextok_settings_set_json(settings, "json_schema", "{"));
  OK(nextok_settings_set_json(settings, "json_schema", "{\"const\": 5}"));
  check_answer(engine, &request, "5", NULL);
  FAILS(SETTING, "keep_start must be", nextok_settings_set_int(settings, "keep_start", -1));
  OK(nextok_settings_set_int(settings, "checkpoints", 2));
  FAILS(SETTING, "checkpoints cannot apply to a request",
        nextok_engine_generate(engine, &request, NULL, NULL, &reply));
  nextok_settings_free(settings);

  nextok_load_options options = load_options();
  nextok_engine* other = NULL;
  const nextok_model_info* info = NULL;
  OK(nextok_settings_new(&settings));
  OK(nextok_settings_set_string(settings, "kv", "f32"));
  options.settings = settings;
  OK(nextok_engine_new(&other));
  OK(nextok_engine_load(other, model_path(), &options));
  OK(nextok_engine_info(other, &info));
  CHECK(same_text(info->kv, "f32"));
  nextok_engine_free(other);
  nextok_settings_free(settings);
}

static size_t cached_tokens(nextok_engine* engine, const nextok_request* request) {
  nextok_reply* reply = generate(engine, request);
  const size_t cached = reply->cached_tokens;
  nextok_reply_free(reply);
  return cached;
}

static void test_a_cache_serves_its_own_scope(nextok_engine* engine) {
  nextok_settings* settings = seeded(2);
  nextok_request request = {sizeof request, "a secret", .settings = settings, .cache_scope = "a"};
  CHECK(cached_tokens(engine, &request) == 0);
  CHECK(cached_tokens(engine, &request) > 0);
  request.no_cache = 1;
  CHECK(cached_tokens(engine, &request) == 0);

  nextok_sequence* sequence = NULL;
  nextok_bytes* saved = NULL;
  OK(nextok_sequence_new(engine, &sequence));
  OK(nextok_sequence_feed(sequence, &request));
  OK(nextok_sequence_save(sequence, &saved));
  OK(nextok_sequence_restore_scoped(sequence, saved->data, saved->size, "b"));
  request.no_cache = 0;
  request.cache_scope = "b";
  CHECK(cached_tokens(engine, &request) > 0);
  request.cache_scope = "c";
  CHECK(cached_tokens(engine, &request) == 0);
  nextok_bytes_free(saved);
  nextok_sequence_free(sequence);
  nextok_settings_free(settings);
}

static void test_dry_spells_its_default_breakers(nextok_engine* engine) {
  nextok_settings* settings = seeded(12);
  const nextok_request request = {sizeof request, "a", .settings = settings};
  OK(nextok_settings_set_biases(settings, "logit_bias", &(nextok_token){100}, &(double){50}, 1));
  nextok_reply* repeated = generate(engine, &request);
  OK(nextok_settings_set_float(settings, "dry_multiplier", 100));
  nextok_reply* varied = generate(engine, &request);
  CHECK(repeated->tokens[11] == 100 && !same_tokens(repeated, varied));
  nextok_reply_free(varied);
  nextok_reply_free(repeated);
  nextok_settings_free(settings);
}

static void test_bad_requests(nextok_engine* engine) {
  const nextok_token outside = 263;
  nextok_request request = {.struct_size = sizeof request};
  nextok_reply* reply = NULL;
  nextok_tokens* tokens = NULL;
  REFUSES_NULL("text", nextok_engine_tokenize(engine, NULL, 0, 0, &tokens));
  REFUSES_NULL("request", nextok_engine_generate(engine, NULL, NULL, NULL, &reply));
  REFUSES_NULL("out", nextok_engine_generate(engine, &request, NULL, NULL, NULL));
  FAILS(INPUT, "one of", nextok_engine_prefill(engine, &request, &reply));
  request.token_count = 1;
  REFUSES_NULL("tokens", nextok_engine_prefill(engine, &request, &reply));
  request.tokens = &outside;
  FAILS(INPUT, "263 is outside", nextok_engine_prefill(engine, &request, &reply));
  request.settings = wrong_handle();
  REFUSES_HANDLE(nextok_engine_prefill(engine, &request, &reply));
  request.settings = NULL;
  request.text = "a";
  FAILS(INPUT, "one of", nextok_engine_prefill(engine, &request, &reply));
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  test_loading();
  nextok_engine* engine = loaded_engine();
  test_settings_fall_back_on_the_card(engine);
  test_prefill_and_truncation(engine);
  test_sequences_and_snapshots(engine);
  test_autocomplete(engine);
  test_chat(engine);
  test_structured_output(engine);
  test_options_by_name(engine);
  test_a_cache_serves_its_own_scope(engine);
  test_dry_spells_its_default_breakers(engine);
  test_bad_requests(engine);
  nextok_engine_free(engine);
  return 0;
}
