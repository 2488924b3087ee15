#pragma once

#include "tokenizer/definition.h"

namespace nextok::tokenizer {

// Files often leave roles unsaid, or give a marker the wrong type. This finds end tokens,
// fill-in-the-middle markers and placeholders by their spellings, and corrects their types.
void assign_roles(Definition& definition);

}  // namespace nextok::tokenizer
