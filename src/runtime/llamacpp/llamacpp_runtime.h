#pragma once

#include <memory>
#include <string>

#include "model/gguf_file.h"
#include "runtime/runtime.h"

namespace nextok::runtime::llamacpp {

bool has_gpu();

// False if the CPU has AVX2 and the linked llama.cpp was built without it, as conda-forge's is.
bool has_vector_kernels();

// Runs any model that the linked llama.cpp can decode token by token. `reason` says why the native
// runtime was passed over, if it was.
std::unique_ptr<Runtime> load(const model::GgufFile& file, const Options& options,
                              std::string reason);

}  // namespace nextok::runtime::llamacpp
