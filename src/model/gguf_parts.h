#pragma once

#include <vector>

#include "model/gguf_file.h"

namespace nextok::model {

// The parts that follow the first of a GGUF split as `stem-00001-of-00003.gguf`; none for a whole
// one. Throws InputError if `first` is a later part, or if a part is missing or does not belong.
std::vector<GgufFile> later_parts(const GgufFile& first);

}  // namespace nextok::model
