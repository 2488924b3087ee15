#pragma once

#include "server/context.h"

// How llama.cpp's clients give settings. They do so on OpenAI's routes too.
namespace nextok::server::llama {

// Puts their names and forms into nextok's. Call it before the settings are read.
void translate_settings(const ReadContext& context);

// Reads `samplers` over the other settings. One that the list lacks is turned off, and an order
// that would pick other tokens than nextok's is refused.
void read_samplers(const ReadContext& context, Options& options);

// The settings that are a number or a flag, under llama.cpp's names.
Json params_json(const ReplySettings& settings);

}  // namespace nextok::server::llama
