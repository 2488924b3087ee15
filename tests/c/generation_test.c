// Steps, drafts and masks, on a model whose logits depend on the last token and on its position.

#include <string.h>

#include "check.h"

#define IDS 16
#define MAX_ROWS 5
#define REPLY_TOKENS 60

static const nextok_token kPrompt[] = {1, 2, 3};

typedef struct {
  float rows[MAX_ROWS][IDS];
  size_t cached;
  uint32_t mask;
  nextok_generation* reentered;
  const nextok_reply* answer;  // The drafter copies it, with a mistake now and then.
  size_t drafts_too_many;
  int fails;
} Model;

static nextok_logits row_after(Model* model, nextok_token token, size_t index) {
  model->cached += 1;
  for (size_t id = 0; id < IDS; ++id) {
    model->rows[index][id] = (float)((id * 7 + (size_t)token * 3 + model->cached) % 5);
  }
  return (nextok_logits){model->rows[index], IDS, NEXTOK_F32};
}

static nextok_bool forward(void* user, const nextok_token* tokens, size_t count,
                           nextok_logits* logits) {
  for (size_t at = 0; at < count; ++at) {
    *logits = row_after(user, tokens[at], 0);
  }
  return 1;
}

// Even and odd ids take turns.
static nextok_bool alternate(void* user, const nextok_token* reply, size_t count,
                             const uint32_t** mask, size_t* mask_words) {
  Model* model = user;
  const nextok_generation_state* state = NULL;
  if (model->reentered != NULL) {
    FAILS(INPUT, "in another call", nextok_generation_draft(model->reentered, 0, 1, &state));
  }
  model->mask = count != 0 && reply[count - 1] % 2 == 0 ? 0xAAAA : 0x5555;
  *mask = &model->mask;
  *mask_words = 1;
  return !model->fails;
}

static nextok_bool copy_answer(void* user, const nextok_token* tokens, size_t count,
                               nextok_token* drafts, size_t limit, size_t* draft_count) {
  const Model* model = user;
  CHECK(tokens[0] == kPrompt[0]);
  *draft_count = model->drafts_too_many;
  for (size_t at = count - 3; *draft_count < limit && at < REPLY_TOKENS; ++at) {
    drafts[(*draft_count)++] = (model->answer->tokens[at] + (at % 7 == 0 ? 2 : 0)) % IDS;
  }
  return 1;
}

static nextok_reply* run(const nextok_generation_options* options, size_t limit, size_t* passes) {
  Model* model = options->user;
  nextok_generation* generation = NULL;
  const nextok_generation_state* state = NULL;
  OK(nextok_generation_new(options, &generation));
  model->reentered = generation;
  model->cached = *passes = 0;
  do {
    OK(nextok_generation_draft(generation, limit, 1, &state));
    nextok_logits rows[MAX_ROWS];
    const size_t first = state->pending_count - state->row_count;
    for (size_t at = 0; at < state->pending_count; ++at) {
      const size_t index = at < first ? 0 : at - first;
      rows[index] = row_after(model, state->pending[at], index);
    }
    const size_t row_count = state->row_count;
    FAILS(INPUT, "rows, not 0", nextok_generation_step(generation, rows, 0, &state));
    OK(nextok_generation_step(generation, rows, row_count, &state));
    model->cached -= state->rejected;
    *passes += 1;
  } while (!state->finished);
  CHECK(state->pending_count == 0 && model->cached == 3 + REPLY_TOKENS - 1);
  nextok_reply* reply = NULL;
  nextok_reply* again = NULL;
  OK(nextok_generation_finish(generation, &reply));
  FAILS(INPUT, "has given its reply", nextok_generation_finish(generation, &again));
  nextok_generation_free(generation);
  model->reentered = NULL;
  return reply;
}

static void test_failures(nextok_generation_options options) {
  Model* model = options.user;
  nextok_generation* generation = NULL;
  const nextok_generation_state* state = NULL;
  const nextok_logits row = row_after(model, 0, 0);
  OK(nextok_generation_new(&options, &generation));
  OK(nextok_generation_step(generation, &row, 1, &state));
  model->drafts_too_many = 9;
  FAILS(INPUT, "more drafts than the limit of 2",
        nextok_generation_draft(generation, 2, 1, &state));
  model->fails = 1;
  FAILS(FAILED, "mask callback", nextok_generation_step(generation, &row, 1, &state));
  nextok_reply* reply = NULL;
  OK(nextok_generation_finish(generation, &reply));
  CHECK(reply->token_count == 1 && reply->finish == NEXTOK_FINISH_CALLER);
  nextok_reply_free(reply);
  nextok_generation_free(generation);

  REFUSES_HANDLE(nextok_generation_step(wrong_handle(), &row, 1, &state));
  REFUSES_NULL("options", nextok_generation_new(NULL, &generation));
  options.draft_tokens = 65;
  FAILS(SETTING, "65", nextok_generation_new(&options, &generation));
  options.prompt_count = 0;
  FAILS(INPUT, "is empty", nextok_generation_new(&options, &generation));
}

// The model's rows depend on how many tokens it holds, and run() checks that count at the end.
static void test_banned_strings(nextok_generation_options options, nextok_settings* settings,
                                const nextok_reply* answer) {
  static const char kLetters[] = "abcdefghijklmnop";
  nextok_token_info letters[IDS];
  for (size_t id = 0; id < IDS; ++id) {
    letters[id] = (nextok_token_info){&kLetters[id], 1};
  }
  nextok_vocabulary* vocabulary = NULL;
  OK(nextok_vocabulary_new(letters, IDS, NULL, &vocabulary));
  options.vocabulary = vocabulary;
  char phrase[5] = {0};
  for (size_t at = 0; at < 4; ++at) {
    phrase[at] = kLetters[answer->tokens[20 + at]];
  }
  OK(nextok_settings_set_string(settings, "banned_strings", phrase));
  size_t passes = 0;
  nextok_reply* reply = run(&options, 0, &passes);
  CHECK(passes > REPLY_TOKENS && strstr(reply->text, phrase) == NULL);
  nextok_reply_free(reply);
  nextok_vocabulary_free(vocabulary);
}

int main(void) {
  Model model = {0};
  nextok_settings* settings = NULL;
  OK(nextok_settings_new(&settings));
  OK(nextok_settings_set_float(settings, "temperature", 1));
  OK(nextok_settings_set_int(settings, "seed", 5));
  OK(nextok_settings_set_int(settings, "max_tokens", REPLY_TOKENS));
  const nextok_loop loop = {sizeof loop, forward, &model, kPrompt, 3, settings, .mask = alternate};
  nextok_reply* answer = NULL;
  OK(nextok_decode(&loop, &answer));
  CHECK(answer->token_count == REPLY_TOKENS);
  for (size_t at = 0; at < REPLY_TOKENS; ++at) {
    CHECK((size_t)answer->tokens[at] % 2 == at % 2);
  }

  model.answer = answer;
  nextok_generation_options options = {sizeof options,    &model,           kPrompt, 3, settings,
                                       .mask = alternate, .always_draft = 1};
  size_t passes[3];
  for (size_t way = 0; way < 3; ++way) {  // No drafts, those of the lookup, and the callback's.
    options.drafter = way == 2 ? copy_answer : NULL;
    nextok_reply* reply = run(&options, way == 0 ? 0 : MAX_ROWS - 1, &passes[way]);
    CHECK(same_tokens(reply, answer));
    nextok_reply_free(reply);
  }
  CHECK(passes[0] == REPLY_TOKENS && passes[2] < REPLY_TOKENS / 2);
  test_failures(options);
  model = (Model){0};
  test_banned_strings(options, settings, answer);
  nextok_reply_free(answer);
  nextok_settings_free(settings);
  return 0;
}
