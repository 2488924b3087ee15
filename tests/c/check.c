#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char log_text[1 << 18];

void check(const char* file, int line, const char* condition, int holds) {
  if (!holds) {
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    _Exit(1);
  }
}

void check_status(const char* file, int line, nextok_status status, nextok_status wanted,
                  const char* part) {
  if (status != wanted || strstr(nextok_last_error(), part) == NULL) {
    fprintf(stderr, "%s:%d: status %d with '%s', not %d with '%s'\n", file, line, status,
            nextok_last_error(), wanted, part);
    _Exit(1);
  }
}

int same_text(const char* text, const char* wanted) { return strcmp(text, wanted) == 0; }

int same_tokens(const nextok_reply* reply, const nextok_reply* wanted) {
  return reply->token_count == wanted->token_count &&
         memcmp(reply->tokens, wanted->tokens, reply->token_count * sizeof(nextok_token)) == 0;
}

void* wrong_handle(void) {
  static nextok_cancel* handle = NULL;
  if (handle == NULL) {
    OK(nextok_cancel_new(&handle));
  }
  return handle;
}

static void append(void* user, nextok_log_level level, const char* line) {
  CHECK(user == log_text && strchr(line, '\n') == NULL);
  const size_t used = strlen(log_text);
  snprintf(log_text + used, sizeof log_text - used, "%d %.200s\n", level, line);
}

void start_log(void) {
  log_text[0] = '\0';
  nextok_set_log(append, log_text);
}

int logged(const char* part) { return strstr(log_text, part) != NULL; }
