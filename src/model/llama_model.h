#pragma once

#include <llama-cpp.h>

#include <string>

#include "model/gguf_file.h"

namespace nextok::model {

// Starts llama.cpp, once, with its log captured: nothing that it says is printed.
void start_llama();

// Hears all that llama.cpp logs once it is started, on whichever thread logs it. Null is nobody.
using LlamaListener = void (*)(ggml_log_level level, const char* text);
void listen_to_llama(LlamaListener listener);

// Returns the first error that llama.cpp logged on this thread since the last call, as one line.
// The first names the cause; those after it only say what failed in turn.
std::string take_llama_error();

// Throws InputError with llama.cpp's cause, or Cancelled if the progress callback stopped it.
llama_model_ptr load_llama_model(const GgufFile& file, const llama_model_params& params);

}  // namespace nextok::model
