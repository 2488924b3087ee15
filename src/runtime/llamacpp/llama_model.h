#pragma once

#include <llama-cpp.h>

#include <string>

#include "gguf/file.h"

namespace nextok::runtime::llamacpp {

// Starts llama.cpp, once, with its log captured: nothing that it says is printed.
void start_llama();

// Returns the first error that llama.cpp logged on this thread since the last call, as one line.
// The first names the cause; those after it only say what failed in turn.
std::string take_llama_error();

// Checks the metadata first. Throws InputError with the cause, or Cancelled if the progress
// callback stopped it.
llama_model_ptr load_llama_model(const gguf::File& file, const llama_model_params& params);

// Null on failure, whose cause take_llama_error() then gives.
llama_context_ptr make_llama_context(llama_model& model, const llama_context_params& params);

// llama_decode(), for a context's first batch, where llama.cpp meets the last of its assertions
// about a model. One that fails on this thread throws InputError. Only one such call runs at a
// time.
int decode_with_checks(llama_context& context, const llama_batch& batch);

}  // namespace nextok::runtime::llamacpp
