#pragma once

#include <memory>

#include "gguf/file.h"
#include "runtime/runtime.h"

namespace nextok::runtime::native {

// Runs the families in families/ on the CPU, with logits that are the same to the bit however the
// tokens are batched. Throws Unsupported for any other file, and for llama.cpp's cache types.
std::unique_ptr<Runtime> load(const gguf::File& file, const Options& options);

}  // namespace nextok::runtime::native
