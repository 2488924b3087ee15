#pragma once

#include "model/gguf_file.h"

namespace nextok::model {

// Throws InputError, which names the key, for a vocabulary or a hyperparameter that no model can
// have. llama.cpp trusts these, and would crash, abort or compute nonsense.
void check_metadata(const GgufFile& file);

}  // namespace nextok::model
