#pragma once

#include <nextok.h>

// A check that fails is printed, and ends the program.
#define CHECK(condition) check(__FILE__, __LINE__, #condition, (condition) != 0)
#define OK(call) check_status(__FILE__, __LINE__, call, NEXTOK_OK, "")
// The call must fail with NEXTOK_ERROR_`status`, and a message that holds `part`.
#define FAILS(status, part, call) \
  check_status(__FILE__, __LINE__, call, NEXTOK_ERROR_##status, part)
#define REFUSES_NULL(name, call) FAILS(INPUT, name " is a null pointer", call)
#define REFUSES_HANDLE(call) FAILS(INPUT, "not a handle of that kind", call)

void check(const char* file, int line, const char* condition, int holds);
void check_status(const char* file, int line, nextok_status status, nextok_status wanted,
                  const char* part);

int same_text(const char* text, const char* wanted);
int same_tokens(const nextok_reply* reply, const nextok_reply* wanted);

// A live handle of a kind that only nextok_cancel_* takes.
void* wrong_handle(void);

// All that was logged since start_log(), a line each, after the digit of its level.
void start_log(void);
int logged(const char* part);
