// The sampler for llama.cpp apps, from C.

#include <llama.h>

#include "models.h"

static const llama_token kPrompt[] = {1, 259, 260};

static void feed(struct llama_context* context, llama_token token) {
  CHECK(llama_decode(context, llama_batch_get_one(&token, 1)) == 0);
}

static void test_both_ways_pick_as_the_sampler(struct llama_context* context) {
  const struct llama_vocab* vocab = llama_model_get_vocab(llama_get_model(context));
  nextok_settings* settings = NULL;
  nextok_sampler* plain = NULL;
  OK(nextok_settings_new(&settings));
  OK(nextok_settings_set_float(settings, "temperature", 1));
  OK(nextok_settings_set_int(settings, "seed", 7));
  OK(nextok_sampler_new(settings, &plain));
  OK(nextok_sampler_set_prompt(plain, kPrompt, 3));

  struct llama_sampler* sampler = NULL;
  OK(nextok_llama_new(llama_vocab_n_tokens(vocab), settings, &sampler));
  OK(nextok_llama_set_prompt(sampler, kPrompt, 3, 0));
  struct llama_sampler* clone = llama_sampler_clone(sampler);
  llama_token token = 1;
  for (int step = 0; step < 20; ++step) {
    llama_token wanted = -1;
    feed(context, token);
    const nextok_logits row = {llama_get_logits_ith(context, -1), 263, NEXTOK_F32};
    OK(nextok_sampler_sample(plain, &row, NULL, &wanted));
    OK(nextok_llama_sample(sampler, context, -1, &token));
    CHECK(token == wanted && llama_sampler_sample(clone, context, -1) == wanted);
  }
  uint64_t seed = 0;
  OK(nextok_llama_seed(clone, &seed));
  CHECK(seed == 7);
  OK(nextok_llama_check(clone));
  llama_sampler_free(clone);
  llama_sampler_free(sampler);
  nextok_sampler_free(plain);
  nextok_settings_free(settings);
}

static void test_errors(struct llama_context* context) {
  struct llama_sampler* small = NULL;
  struct llama_sampler* theirs = llama_sampler_init_greedy();
  llama_token token = 0;
  uint64_t seed = 0;
  REFUSES_NULL("out", nextok_llama_new(9, NULL, NULL));
  REFUSES_HANDLE(nextok_llama_new(9, wrong_handle(), &small));
  FAILS(SETTING, "vocabulary", nextok_llama_new(-1, NULL, &small));
  OK(nextok_llama_new(9, NULL, &small));
  REFUSES_NULL("tokens", nextok_llama_set_prompt(small, NULL, 1, 0));
  REFUSES_NULL("context", nextok_llama_sample(small, NULL, -1, &token));
  REFUSES_NULL("sampler", nextok_llama_check(NULL));
  FAILS(INPUT, "greedy", nextok_llama_seed(theirs, &seed));
  FAILS(INPUT, "made for 9", nextok_llama_sample(small, context, -1, &token));
  CHECK(token == LLAMA_TOKEN_NULL && llama_sampler_sample(small, context, -1) == LLAMA_TOKEN_NULL);
  FAILS(INPUT, "9 is outside", nextok_llama_check(small));
  llama_sampler_free(theirs);
  llama_sampler_free(small);
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  ggml_backend_load_all();
  struct llama_model* model =
      llama_model_load_from_file(model_path(), llama_model_default_params());
  struct llama_context_params params = llama_context_default_params();
  params.n_threads = params.n_threads_batch = 1;
  struct llama_context* context = llama_init_from_model(model, params);
  CHECK(context != NULL);
  test_both_ways_pick_as_the_sampler(context);
  test_errors(context);
  llama_free(context);
  llama_model_free(model);
  return 0;
}
