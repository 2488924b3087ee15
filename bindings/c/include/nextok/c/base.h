#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// These rules hold for every call:
// - A pointer is required unless it is called optional. An array of no items may be null.
// - Strings are UTF-8, and end with a NUL. No call keeps a pointer to the caller's memory.
// - A call that fails sets its handle or pointer result to null.
// - What comes back through a `T**` is yours, for nextok_T_free, which also takes null. What comes
//   back through a `const T**` is borrowed.
// - A struct that starts with `struct_size` may gain fields at its end. In one of yours, set it to
//   the struct's size and leave 0 in each field that is to have its default.

typedef int32_t nextok_token;
typedef int32_t nextok_bool;  // 0 is false. Its size is the same in every language.

// Each enum's last value only makes it 32 bits wide. Later releases may add others.
typedef enum nextok_status {
  NEXTOK_OK = 0,
  NEXTOK_ERROR_INPUT = 1,     // A null or wrong argument, a bad file, a prompt that is too long.
  NEXTOK_ERROR_SETTING = 2,   // An unknown setting, or a value that it does not take.
  NEXTOK_ERROR_LOGITS = 3,    // A row holds NaN or +inf, or has no candidate left.
  NEXTOK_ERROR_SNAPSHOT = 4,  // It is damaged, or from another model.
  NEXTOK_ERROR_CANCELLED = 5,
  NEXTOK_ERROR_NOT_LOADED = 6,
  NEXTOK_ERROR_MEMORY = 7,
  NEXTOK_ERROR_FAILED = 8,  // Anything else, such as a forward pass or a download.
  NEXTOK_STATUS_32_BITS = 0x7FFFFFFF
} nextok_status;

// One line on why this thread's last failed call failed, valid until its next failure. It is empty
// if none has.
const char* nextok_last_error(void);

const char* nextok_version(void);

// False for a core-only build, which lacks the functions of engine.h, tokenizer.h and llama.h.
nextok_bool nextok_has_engine(void);

// False for a build without llama.cpp, where the functions of llama.h fail.
nextok_bool nextok_has_llama_cpp(void);

typedef enum nextok_log_level {
  NEXTOK_LOG_DEBUG = 0,
  NEXTOK_LOG_INFO = 1,
  NEXTOK_LOG_WARNING = 2,
  NEXTOK_LOG_ERROR = 3,
  NEXTOK_LOG_32_BITS = 0x7FFFFFFF
} nextok_log_level;

// Gets one line at a time, with no line break, on any thread. It must not call nextok.
typedef void (*nextok_log_callback)(void* user, nextok_log_level level, const char* line);

// For the whole process; null, as at the start, drops every message. Once it returns, the former
// callback is not running and never will.
void nextok_set_log(nextok_log_callback callback, void* user);

// A flag that any thread may raise. Each call that was given it then fails with
// NEXTOK_ERROR_CANCELLED, whether it has begun or not, until the flag is cleared.
typedef struct nextok_cancel nextok_cancel;

nextok_status nextok_cancel_new(nextok_cancel** out);
nextok_status nextok_cancel_set(nextok_cancel* cancel, nextok_bool raised);
void nextok_cancel_free(nextok_cancel* cancel);

#ifdef __cplusplus
}
#endif
