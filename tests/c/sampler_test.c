// Errors, settings and the sampler.

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "check.h"

static const float kRow[] = {1.0F, 3.0F, 2.0F, -INFINITY};
static const nextok_logits kLogits = {kRow, 4, NEXTOK_F32};
static const nextok_token kPrompt[] = {0};

static nextok_settings* new_settings(void) {
  nextok_settings* settings = NULL;
  OK(nextok_settings_new(&settings));
  return settings;
}

static nextok_token pick(nextok_sampler* sampler, const void* options) {
  nextok_token token = -1;
  OK(nextok_sampler_pick(sampler, &kLogits, options, &token));
  return token;
}

static void* fail_elsewhere(void* unused) {
  CHECK(same_text(nextok_last_error(), ""));
  REFUSES_NULL("cancel", nextok_cancel_set(NULL, 1));
  return unused;
}

static void test_errors_are_kept_for_each_thread(void) {
  pthread_t thread;
  REFUSES_NULL("out", nextok_cancel_new(NULL));
  CHECK(pthread_create(&thread, NULL, fail_elsewhere, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
  CHECK(same_text(nextok_last_error(), "out is a null pointer"));
}

static void test_frees_take_null_and_spare_a_wrong_handle(void) {
  nextok_cancel_free(NULL);
  nextok_settings_free(NULL);
  nextok_sampler_free(NULL);
  nextok_vocabulary_free(NULL);
  nextok_stream_free(NULL);
  nextok_reply_free(NULL);
  start_log();
  nextok_sampler_free(wrong_handle());
  CHECK(logged("3 what is freed is not a handle"));
  OK(nextok_cancel_set(wrong_handle(), 0));
}

// So a setting that is added to a table is covered here with no more work.
static void test_each_setting_has_the_setter_that_it_names(void) {
  nextok_settings* settings = new_settings();
  size_t index = 0;
  for (const nextok_setting_info* info; (info = nextok_setting_at(index)) != NULL; ++index) {
    const char* name = info->name;
    const char* type = info->type;
    char first_word[32] = "";
    CHECK(sscanf(info->valid, "%31[^ ,]", first_word) == 1);
    CHECK((nextok_settings_set_bool(settings, name, 1) == NEXTOK_OK) == same_text(type, "bool"));
    CHECK((nextok_settings_set_tokens(settings, name, NULL, 0) == NEXTOK_OK) ==
          same_text(type, "tokens"));
    CHECK((nextok_settings_set_strings(settings, name, NULL, 0) == NEXTOK_OK) ==
          same_text(type, "strings"));
    CHECK((nextok_settings_set_biases(settings, name, NULL, NULL, 0) == NEXTOK_OK) ==
          same_text(type, "biases"));
    CHECK((nextok_settings_set_string(settings, name, first_word) == NEXTOK_OK) ==
          (type[0] == 's'));
    const int takes_float = !nextok_settings_set_float(settings, name, 1) ||
                            !nextok_settings_set_float(settings, name, 2);
    const int takes_int =
        !nextok_settings_set_int(settings, name, 1) || !nextok_settings_set_int(settings, name, 2);
    CHECK(takes_float == same_text(type, "float"));
    CHECK(takes_int == (takes_float || same_text(type, "int")));
    OK(nextok_settings_unset(settings, name));
  }
  CHECK(index >= 29);
  nextok_settings_free(settings);
}

static void test_bad_settings(void) {
  nextok_settings* settings = new_settings();
  nextok_sampler* sampler = wrong_handle();
  const char* const strings[] = {"a", NULL};
  const double bias = 101;
  REFUSES_NULL("out", nextok_settings_new(NULL));
  REFUSES_NULL("settings", nextok_settings_set_int(NULL, "top_k", 1));
  REFUSES_HANDLE(nextok_settings_set_float(wrong_handle(), "top_p", 1));
  REFUSES_NULL("name", nextok_settings_set_bool(settings, NULL, 1));
  REFUSES_NULL("value", nextok_settings_set_string(settings, "draw", NULL));
  REFUSES_NULL("values", nextok_settings_set_strings(settings, "stop", strings, 2));
  REFUSES_NULL("tokens", nextok_settings_set_tokens(settings, "banned_tokens", NULL, 1));
  REFUSES_NULL("biases", nextok_settings_set_biases(settings, "logit_bias", kPrompt, NULL, 1));
  REFUSES_NULL("settings", nextok_settings_unset(NULL, "top_k"));
  FAILS(SETTING, "unknown setting 'topk'", nextok_settings_set_int(settings, "topk", 1));
  FAILS(SETTING, "unknown setting ''", nextok_settings_unset(settings, ""));
  FAILS(SETTING, "use nextok_settings_set_int", nextok_settings_set_float(settings, "top_k", 1));
  FAILS(SETTING, "state between draws", nextok_settings_set_int(settings, "mirostat", 2));
  OK(nextok_settings_set_float(settings, "adaptive_target", -1));
  OK(nextok_settings_set_float(settings, "dry_multiplier", 0.8));
  FAILS(SETTING, "dry_sequence_breakers", nextok_sampler_new(settings, &sampler));
  OK(nextok_settings_unset(settings, "dry_multiplier"));
  FAILS(SETTING, "top_p must be", nextok_settings_set_float(settings, "top_p", NAN));
  FAILS(SETTING, "not 'dice'", nextok_settings_set_string(settings, "draw", "dice"));

  OK(nextok_settings_set_biases(settings, "logit_bias", kPrompt, &bias, 1));
  FAILS(SETTING, "logit_bias", nextok_sampler_new(settings, &sampler));
  CHECK(sampler == NULL);
  OK(nextok_settings_unset(settings, "logit_bias"));
  OK(nextok_settings_set_int(settings, "max_tokens", 3));
  FAILS(SETTING, "max_tokens", nextok_sampler_new(settings, &sampler));
  OK(nextok_settings_unset(settings, "max_tokens"));
  OK(nextok_settings_set_int(settings, "seed", -1));
  start_log();
  OK(nextok_sampler_new(settings, &sampler));
  CHECK(logged("2 seed has no effect"));
  uint64_t seed = 0;
  OK(nextok_sampler_seed(sampler, &seed));
  CHECK(seed == UINT64_MAX);
  nextok_sampler_free(sampler);
  nextok_settings_free(settings);
}

static void test_a_sampler_keeps_its_history(void) {
  nextok_settings* settings = new_settings();
  nextok_sampler* sampler = NULL;
  nextok_sampler* clone = NULL;
  nextok_token token = -1;
  OK(nextok_settings_set_float(settings, "repeat_penalty", 100));
  OK(nextok_sampler_new(settings, &sampler));
  nextok_settings_free(settings);
  CHECK(pick(sampler, NULL) == 1 && pick(sampler, NULL) == 1);
  OK(nextok_sampler_sample(sampler, &kLogits, NULL, &token));
  OK(nextok_sampler_clone(sampler, &clone));
  OK(nextok_sampler_accept(sampler, 2));
  CHECK(token == 1 && pick(sampler, NULL) == 0 && pick(clone, NULL) == 2);
  FAILS(INPUT, "the reply has 2", nextok_sampler_undo(sampler, 3));
  OK(nextok_sampler_undo(sampler, 2));
  CHECK(pick(sampler, NULL) == 1);
  OK(nextok_sampler_set_prompt(sampler, &token, 1));
  CHECK(pick(sampler, NULL) == 2);
  nextok_sampler_free(clone);
  nextok_sampler_free(sampler);
}

static void test_masks_logprobs_and_halves(nextok_sampler* sampler) {
  const uint32_t mask = 0x5;
  const nextok_scores* raw = NULL;
  const nextok_scores* policy = NULL;
  const nextok_pick_options options = {sizeof options, &mask, 1, NULL, &raw, &policy, 2};
  CHECK(pick(sampler, &options) == 2);
  CHECK(fabs(raw->logprob + 1.407606) < 1e-5 && policy->logprob == 0);
  CHECK(raw->alternative_count == 2 && raw->alternatives[0].token == 1);

  const uint16_t bits[] = {0x3C00, 0x7E00};  // The second is a NaN only as f16.
  nextok_token token = 0;
  OK(nextok_sampler_pick(sampler, &(nextok_logits){bits, 2, NEXTOK_BF16}, NULL, &token));
  CHECK(token == 1);
  FAILS(LOGITS, "NaN",
        nextok_sampler_sample(sampler, &(nextok_logits){bits, 2, NEXTOK_F16}, NULL, &token));
  CHECK(token == -1);
}

static void test_older_and_newer_structs(nextok_sampler* sampler) {
  const uint32_t mask = 0x5;
  const struct {
    size_t struct_size;
    const uint32_t* mask;
    size_t mask_words;
  } older = {sizeof older, &mask, 1};
  CHECK(pick(sampler, &older) == 2);

  struct {
    nextok_pick_options known;
    uint64_t added;
  } newer = {{sizeof newer, &mask, 1}, 0};
  nextok_token token = 0;
  CHECK(pick(sampler, &newer) == 2);
  newer.added = 1;
  FAILS(INPUT, "does not have", nextok_sampler_pick(sampler, &kLogits, &newer.known, &token));
  newer.known.struct_size = older.struct_size;
  newer.known.alternatives = 9;  // Past the size, so it is not read.
  CHECK(pick(sampler, &newer) == 2);
  newer.known.struct_size = 0;
  FAILS(INPUT, "struct_size", nextok_sampler_pick(sampler, &kLogits, &newer.known, &token));
}

static void test_bad_sampler_arguments(nextok_sampler* sampler) {
  nextok_sampler* made = NULL;
  nextok_token token = 0;
  nextok_logits row = kLogits;
  nextok_pick_options options = {.struct_size = sizeof options, .mask_words = 1};
  REFUSES_NULL("out", nextok_sampler_new(NULL, NULL));
  REFUSES_HANDLE(nextok_sampler_new(wrong_handle(), &made));
  REFUSES_NULL("sampler", nextok_sampler_clone(NULL, &made));
  REFUSES_NULL("out", nextok_sampler_seed(sampler, NULL));
  REFUSES_NULL("tokens", nextok_sampler_set_prompt(sampler, NULL, 1));
  REFUSES_NULL("sampler", nextok_sampler_accept(NULL, 1));
  FAILS(INPUT, "not -1", nextok_sampler_accept(sampler, -1));
  REFUSES_HANDLE(nextok_sampler_undo(wrong_handle(), 0));
  REFUSES_HANDLE(nextok_cancel_set((void*)sampler, 0));
  REFUSES_NULL("sampler", nextok_sampler_sample(NULL, &row, NULL, &token));
  REFUSES_NULL("logits", nextok_sampler_pick(sampler, NULL, NULL, &token));
  REFUSES_NULL("mask", nextok_sampler_pick(sampler, &row, &options, &token));
  options = (nextok_pick_options){.struct_size = sizeof options, .alternatives = 1};
  FAILS(INPUT, "alternatives", nextok_sampler_pick(sampler, &row, &options, &token));
  row.type = -7;
  FAILS(INPUT, "unknown value -7", nextok_sampler_pick(sampler, &row, NULL, &token));
  row = (nextok_logits){(const char*)kRow + 1, 2, NEXTOK_F32};
  FAILS(INPUT, "aligned", nextok_sampler_pick(sampler, &row, NULL, &token));
  row.data = NULL;
  FAILS(LOGITS, "null", nextok_sampler_pick(sampler, &row, NULL, &token));
}

int main(void) {
  CHECK(strchr(nextok_version(), '.') != NULL);
  test_errors_are_kept_for_each_thread();
  test_frees_take_null_and_spare_a_wrong_handle();
  test_each_setting_has_the_setter_that_it_names();
  test_bad_settings();
  test_a_sampler_keeps_its_history();
  nextok_sampler* greedy = NULL;
  OK(nextok_sampler_new(NULL, &greedy));
  test_masks_logprobs_and_halves(greedy);
  test_older_and_newer_structs(greedy);
  test_bad_sampler_arguments(greedy);
  nextok_sampler_free(greedy);
  return 0;
}
