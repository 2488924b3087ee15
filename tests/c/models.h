#pragma once

// For the programs whose arguments are a tiny model and a runtime.

#include "check.h"

void read_arguments(int argc, char** argv);
const char* model_path(void);
nextok_load_options load_options(void);  // With a context of 256.
nextok_engine* loaded_engine(void);

// A seed, and exactly this many tokens.
nextok_settings* seeded(int max_tokens);

nextok_reply* generate(nextok_engine* engine, const nextok_request* request);
