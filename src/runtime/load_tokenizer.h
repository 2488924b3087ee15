#pragma once

#include "gguf/file.h"
#include "tokenizer/pipeline.h"

namespace nextok::runtime {

// Our own tokenizer where it knows the file's, and otherwise llama.cpp's. Throws InputError.
tokenizer::Pipeline load_tokenizer(const gguf::File& file);

}  // namespace nextok::runtime
