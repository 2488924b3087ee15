#pragma once

#include "nextok/sampling/logits.h"

namespace nextok::sampling {

// Throws LogitsError for a row that is empty or too long.
void check_size(Logits logits);

// Throws LogitsError for the first NaN or +inf.
void check_values(Logits logits);

[[noreturn]] void throw_no_candidate();

}  // namespace nextok::sampling
