#pragma once

#include <string>
#include <string_view>

#include "gguf/file.h"

namespace nextok::gguf {

// Throws InputError, which names the key, for a vocabulary or a hyperparameter that no model can
// have. llama.cpp trusts these, and would crash, abort or compute nonsense.
void check_metadata(const File& file);

// The part of that which concerns the vocabulary.
void check_vocabulary(const File& file);

// Throws the InputError of a file whose `key` is damaged. `why` goes on from the key's name.
[[noreturn]] void refuse_key(const File& file, std::string_view key, const std::string& why);

}  // namespace nextok::gguf
