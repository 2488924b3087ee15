// Cancelling and unloading, from other threads and from callbacks.

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "models.h"

typedef struct {
  nextok_engine* engine;
  nextok_sequence* sequence;
  nextok_cancel* cancel;
  nextok_settings* settings;
  nextok_request request;
  atomic_int steps;
  atomic_int may_go_on;
  atomic_int left_callback;
} Work;

static void start(Work* work) {
  *work = (Work){.engine = loaded_engine(), .settings = seeded(200)};
  OK(nextok_cancel_new(&work->cancel));
  work->request = (nextok_request){sizeof(nextok_request), "a", .settings = work->settings,
                                   .cancel = work->cancel};
  OK(nextok_sequence_new(work->engine, &work->sequence));
  OK(nextok_sequence_feed(work->sequence, &work->request));
}

static void end(Work* work) {
  nextok_cancel_free(work->cancel);
  nextok_engine_free(work->engine);
  nextok_sequence_free(work->sequence);
  nextok_settings_free(work->settings);
}

// Every call that needs a model.
static void check_all_fail(nextok_engine* engine, nextok_sequence* sequence, nextok_status status,
                           const char* part) {
  const nextok_request request = {sizeof request, "a"};
  const nextok_model_info* info = NULL;
  const nextok_step* step = NULL;
  nextok_tokens* tokens = NULL;
  nextok_reply* reply = NULL;
  nextok_completion* completion = NULL;
  nextok_sequence* made = NULL;
  nextok_bytes* bytes = NULL;
#define SO(call) check_status(__FILE__, __LINE__, call, status, part)
  SO(nextok_engine_info(engine, &info));
  SO(nextok_engine_tokenize(engine, "a", 0, 0, &tokens));
  SO(nextok_engine_generate(engine, &request, NULL, NULL, &reply));
  SO(nextok_engine_prefill(engine, &request, &reply));
  SO(nextok_engine_complete(engine, "a", NULL, NULL, NULL, &completion));
  SO(nextok_sequence_new(engine, &made));
  SO(nextok_sequence_feed(sequence, &request));
  SO(nextok_sequence_next(sequence, &step));
  SO(nextok_sequence_run(sequence, NULL, NULL, &reply));
  SO(nextok_sequence_finish(sequence, &reply));
  SO(nextok_sequence_tokens(sequence, &tokens));
  SO(nextok_sequence_trim(sequence, 1));
  SO(nextok_sequence_fork(sequence, NULL, &made));
  SO(nextok_sequence_cancel(sequence));
  SO(nextok_sequence_save(sequence, &bytes));
  SO(nextok_sequence_restore(sequence, "a", 1));
  SO(nextok_sequence_save_file(sequence, ""));
  SO(nextok_sequence_restore_file(sequence, ""));
}

static void test_null_and_wrong_handles(void) {
  check_all_fail(NULL, NULL, NEXTOK_ERROR_INPUT, "is a null pointer");
  check_all_fail(wrong_handle(), wrong_handle(), NEXTOK_ERROR_INPUT, "not a handle");
  REFUSES_NULL("engine", nextok_engine_unload(NULL));
  nextok_engine_free(NULL);
  nextok_sequence_free(NULL);
  nextok_tokens_free(NULL);
  nextok_bytes_free(NULL);
  nextok_completion_free(NULL);
}

// Holds the reply at its first step until it may go on, or the engine has begun to unload.
static nextok_bool hold(void* user, const nextok_step* step) {
  Work* work = user;
  const nextok_model_info* info = NULL;
  ++work->steps;
  while (!work->may_go_on && nextok_engine_info(work->engine, &info) == NEXTOK_OK) {
    sched_yield();
  }
  ++work->left_callback;
  return step != NULL;
}

static void* run_sequence(void* user) {
  nextok_reply* reply = NULL;
  FAILS(CANCELLED, "", nextok_sequence_run(((Work*)user)->sequence, hold, user, &reply));
  return NULL;
}

static void* run_engine(void* user) {
  Work* work = user;
  nextok_reply* reply = NULL;
  FAILS(CANCELLED, "", nextok_engine_generate(work->engine, &work->request, hold, user, &reply));
  return NULL;
}

static pthread_t held_thread(void* (*run)(void*), Work* work) {
  pthread_t thread;
  const int before = work->steps;
  CHECK(pthread_create(&thread, NULL, run, work) == 0);
  while (work->steps == before) {
    sched_yield();
  }
  return thread;
}

static void test_a_cancel_from_another_thread_loses_no_token(int by_flag) {
  Work work;
  start(&work);
  const pthread_t thread = held_thread(run_sequence, &work);
  OK(by_flag ? nextok_cancel_set(work.cancel, 1) : nextok_sequence_cancel(work.sequence));
  work.may_go_on = 1;
  CHECK(pthread_join(thread, NULL) == 0 && work.steps == 1);
  OK(nextok_cancel_set(work.cancel, 0));
  nextok_cancel_free(work.cancel);  // The sequence still has its flag.
  work.cancel = NULL;
  nextok_reply* reply = NULL;
  OK(nextok_sequence_run(work.sequence, hold, &work, &reply));
  CHECK(work.steps == 200 && reply->token_count == 200);
  nextok_reply_free(reply);
  end(&work);
}

static void test_an_unload_cancels_and_waits(void) {
  Work work;
  start(&work);
  const pthread_t threads[] = {held_thread(run_sequence, &work), held_thread(run_engine, &work),
                               held_thread(run_engine, &work)};
  OK(nextok_engine_unload(work.engine));
  CHECK(work.steps == 3 && work.left_callback == 3);
  for (int i = 0; i < 3; ++i) {
    CHECK(pthread_join(threads[i], NULL) == 0);
  }
  check_all_fail(work.engine, work.sequence, NEXTOK_ERROR_NOT_LOADED, "no model is loaded");
  OK(nextok_engine_unload(work.engine));

  const nextok_load_options options = load_options();
  OK(nextok_engine_load(work.engine, model_path(), &options));
  nextok_reply_free(generate(work.engine, &work.request));
  FAILS(NOT_LOADED, "", nextok_sequence_trim(work.sequence, 1));
  end(&work);
}

static nextok_bool free_everything(void* user, const nextok_step* step) {
  Work* work = user;
  FAILS(INPUT, "callback", nextok_sequence_trim(work->sequence, 1));
  end(work);
  return step != NULL;
}

static void test_a_callback_may_free_what_runs_it(void) {
  Work work;
  nextok_reply* reply = NULL;
  start(&work);
  FAILS(CANCELLED, "", nextok_sequence_run(work.sequence, free_everything, &work, &reply));
}

static void* unload_on_cue(void* user) {
  Work* work = user;
  while (work->steps == 0) {
    sched_yield();
  }
  OK(nextok_engine_unload(work->engine));
  return NULL;
}

static void give_cue(void* user, nextok_log_level level, const char* line) {
  ((Work*)user)->steps += level != NEXTOK_LOG_ERROR && line != NULL;
}

// The load may win the race. Either way no model is left.
static void test_an_unload_reaches_a_load(void) {
  Work work = {.engine = NULL};
  const nextok_load_options options = load_options();
  const nextok_model_info* info = NULL;
  pthread_t thread;
  OK(nextok_engine_new(&work.engine));
  nextok_set_log(give_cue, &work);
  CHECK(pthread_create(&thread, NULL, unload_on_cue, &work) == 0);
  const nextok_status status = nextok_engine_load(work.engine, model_path(), &options);
  CHECK(status == NEXTOK_OK || status == NEXTOK_ERROR_CANCELLED);
  CHECK(pthread_join(thread, NULL) == 0);
  nextok_set_log(NULL, NULL);
  FAILS(NOT_LOADED, "", nextok_engine_info(work.engine, &info));
  end(&work);
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  test_null_and_wrong_handles();
  test_a_cancel_from_another_thread_loses_no_token(0);
  test_a_cancel_from_another_thread_loses_no_token(1);
  test_an_unload_cancels_and_waits();
  test_a_callback_may_free_what_runs_it();
  test_an_unload_reaches_a_load();
  return 0;
}
