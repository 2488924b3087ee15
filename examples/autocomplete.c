// autocomplete MODEL TEXT... completes each text, as an editor would after each keystroke.

#include <nextok.h>
#include <stdio.h>

static void print_warning(void* user, nextok_log_level level, const char* line) {
  if (level >= NEXTOK_LOG_WARNING) {
    fprintf(user, "%s\n", line);
  }
}

static nextok_status suggest(nextok_engine* engine, const char* text) {
  const nextok_complete_options options = {.struct_size = sizeof options, .keep_end = 1};
  nextok_completion* completion = NULL;
  const nextok_status status =
      nextok_engine_complete(engine, text, &options, NULL, NULL, &completion);
  if (status == NEXTOK_OK) {
    printf("%s[%s]\n", text, completion->text);
  }
  nextok_completion_free(completion);
  return status;
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fputs("usage: autocomplete MODEL TEXT...\n", stderr);
    return 2;
  }
  nextok_set_log(print_warning, stderr);

  const nextok_load_options options = {.struct_size = sizeof options, .context = 1024};
  nextok_engine* engine = NULL;
  int failed = nextok_engine_new(&engine) || nextok_engine_load(engine, argv[1], &options);
  for (int i = 2; i < argc && !failed; ++i) {
    failed = suggest(engine, argv[i]) != NEXTOK_OK;
  }
  if (failed) {
    fprintf(stderr, "error: %s\n", nextok_last_error());
  }
  nextok_engine_free(engine);
  return failed;
}
