#pragma once

#include <memory>
#include <string>

#include "gguf/file.h"
#include "nextok/log_level.h"
#include "runtime/runtime.h"
#include "tokenizer/pipeline.h"

// All that the other layers ask of llama.cpp. In a build without it, absent.cpp answers.
namespace nextok::runtime::llamacpp {

bool is_built();

bool has_gpu();

// False if the CPU has AVX2 and the linked llama.cpp was built without it, as conda-forge's is.
bool has_vector_kernels();

// Runs any model that the linked llama.cpp can decode token by token. `reason` says why the native
// runtime was passed over, if it was.
std::unique_ptr<Runtime> load(const gguf::File& file, const Options& options, std::string reason);

// llama.cpp's tokenizer, for a file whose definition is unsupported.
tokenizer::Pipeline load_tokenizer(const gguf::File& file, tokenizer::Definition definition);

// Gives `listener` each line that llama.cpp logs, on the thread that logs it. Null removes it.
using Listener = void (*)(LogLevel level, const std::string& line);
void listen(Listener listener);

}  // namespace nextok::runtime::llamacpp
