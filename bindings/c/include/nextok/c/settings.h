#pragma once

#include "nextok/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

// Settings and options by name: those of sampling and of a reply, and in a build with the engine
// those of a request, a chat and loading too. A call refuses one that it cannot use. One that is
// not set has the model's value in an engine, and otherwise its default. Threads may share the
// handle while none sets it.
typedef struct nextok_settings nextok_settings;

nextok_status nextok_settings_new(nextok_settings** out);
void nextok_settings_free(nextok_settings* settings);

// Each replaces the value. An unknown name, a wrong type or a number out of range is refused here;
// lists, and settings that contradict each other, are checked by the call that uses them.
// set_int also sets a float, and set_string a list of one string.
nextok_status nextok_settings_set_int(nextok_settings* settings, const char* name, int64_t value);
nextok_status nextok_settings_set_float(nextok_settings* settings, const char* name, double value);
nextok_status nextok_settings_set_bool(nextok_settings* settings, const char* name,
                                       nextok_bool value);
nextok_status nextok_settings_set_string(nextok_settings* settings, const char* name,
                                         const char* value);
// For an option whose value is JSON, such as `tools`.
nextok_status nextok_settings_set_json(nextok_settings* settings, const char* name,
                                       const char* value);
nextok_status nextok_settings_set_strings(nextok_settings* settings, const char* name,
                                          const char* const* values, size_t count);
nextok_status nextok_settings_set_tokens(nextok_settings* settings, const char* name,
                                         const nextok_token* tokens, size_t count);
nextok_status nextok_settings_set_biases(nextok_settings* settings, const char* name,
                                         const nextok_token* tokens, const double* biases,
                                         size_t count);
nextok_status nextok_settings_unset(nextok_settings* settings, const char* name);

// These strings last as long as the process.
typedef struct nextok_setting_info {
  size_t struct_size;
  const char* name;
  const char* type;   // The end of its setter's name: "int", "float", "bool" and so on.
  const char* valid;  // The values that it takes, in words.
  const char* help;
} nextok_setting_info;

// The settings of this release, from index 0 up; null after the last.
const nextok_setting_info* nextok_setting_at(size_t index);

#ifdef __cplusplus
}
#endif
