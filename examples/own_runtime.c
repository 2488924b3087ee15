// All that a runtime with its own loop needs from C: the tokenizer, a mask, and steps with drafts.
//
//   own_runtime TOKENIZER TEXT
//
// The model here is a stand-in. After a token, it favours the one that followed it in the prompt.

#include <nextok.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DRAFTS 4

typedef struct {
  const nextok_tokens* prompt;
  size_t vocabulary_size;
  float* rows;  // For the last pick and each draft.
  uint32_t* mask;
  size_t mask_words;
  size_t cached;  // How many tokens a real model's KV cache would hold.
  size_t passes;
} Runtime;

static void must(nextok_status status) {
  if (status != NEXTOK_OK) {
    fprintf(stderr, "%s\n", nextok_last_error());
    exit(1);
  }
}

// One forward pass, which gives the logits after each of the last `row_count` tokens.
static void forward(Runtime* runtime, const nextok_generation_state* state, nextok_logits* out) {
  const size_t size = runtime->vocabulary_size;
  for (size_t index = 0; index < state->row_count; ++index) {
    const nextok_token last = state->pending[state->pending_count - state->row_count + index];
    float* row = memset(runtime->rows + index * size, 0, size * sizeof *row);
    for (size_t at = 1; at < runtime->prompt->count; ++at) {
      row[runtime->prompt->data[at]] += runtime->prompt->data[at - 1] == last ? 1.0F : 0.0F;
    }
    out[index] = (nextok_logits){row, size, NEXTOK_F32};
  }
  runtime->cached += state->pending_count;
  runtime->passes += 1;
}

// This mask never changes. A grammar would work one out from the reply so far.
static nextok_bool give_mask(void* user, const nextok_token* reply, size_t count,
                             const uint32_t** mask, size_t* mask_words) {
  (void)reply;
  (void)count;
  *mask = ((const Runtime*)user)->mask;
  *mask_words = ((const Runtime*)user)->mask_words;
  return 1;
}

static void forbid_commas(Runtime* runtime, const nextok_vocabulary* vocabulary) {
  for (size_t id = 0; id < runtime->vocabulary_size; ++id) {
    nextok_token_info token;
    must(nextok_vocabulary_token(vocabulary, (nextok_token)id, &token));
    if (memchr(token.bytes, ',', token.byte_count) == NULL) {
      runtime->mask[id / 32] |= 1U << (id % 32);
    }
  }
}

static nextok_reply* generate(Runtime* runtime, const nextok_generation_options* options) {
  nextok_generation* generation = NULL;
  const nextok_generation_state* state = NULL;
  nextok_logits rows[MAX_DRAFTS + 1];
  must(nextok_generation_new(options, &generation));
  do {
    must(nextok_generation_draft(generation, MAX_DRAFTS, 1, &state));
    forward(runtime, state, rows);
    must(nextok_generation_step(generation, rows, state->row_count, &state));
    runtime->cached -= state->rejected;
  } while (!state->finished);
  nextok_reply* reply = NULL;
  must(nextok_generation_finish(generation, &reply));
  nextok_generation_free(generation);
  return reply;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: own_runtime TOKENIZER TEXT\n", stderr);
    return 2;
  }
  nextok_tokenizer* tokenizer = NULL;
  nextok_vocabulary* vocabulary = NULL;
  nextok_tokens* prompt = NULL;
  const nextok_encode_options encoding = {.struct_size = sizeof encoding, .add_special = 1};
  must(nextok_tokenizer_new(argv[1], &tokenizer));
  must(nextok_tokenizer_vocabulary(tokenizer, NULL, &vocabulary));
  must(nextok_tokenizer_encode(tokenizer, argv[2], strlen(argv[2]), &encoding, &prompt));

  Runtime runtime = {.prompt = prompt};
  must(nextok_vocabulary_size(vocabulary, &runtime.vocabulary_size));
  runtime.mask_words = (runtime.vocabulary_size + 31) / 32;
  runtime.mask = calloc(runtime.mask_words, sizeof *runtime.mask);
  runtime.rows = calloc((MAX_DRAFTS + 1) * runtime.vocabulary_size, sizeof *runtime.rows);
  if (runtime.mask == NULL || runtime.rows == NULL) {
    abort();
  }
  forbid_commas(&runtime, vocabulary);

  nextok_settings* settings = NULL;
  must(nextok_settings_new(&settings));
  must(nextok_settings_set_int(settings, "max_tokens", 12));
  const nextok_generation_options options = {.struct_size = sizeof options,
                                             .user = &runtime,
                                             .prompt = prompt->data,
                                             .prompt_count = prompt->count,
                                             .settings = settings,
                                             .vocabulary = vocabulary,
                                             .mask = give_mask,
                                             .always_draft = 1};
  nextok_reply* reply = generate(&runtime, &options);
  printf("%s\n%zu tokens in %zu passes, %zu cached\n", reply->text, reply->token_count,
         runtime.passes, runtime.cached);

  nextok_reply_free(reply);
  nextok_settings_free(settings);
  free(runtime.rows);
  free(runtime.mask);
  nextok_tokens_free(prompt);
  nextok_vocabulary_free(vocabulary);
  nextok_tokenizer_free(tokenizer);
  return 0;
}
