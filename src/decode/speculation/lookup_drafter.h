#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "nextok/decode/drafter.h"

namespace nextok::decoding {

// Makes lookup drafters for replies whose first `prompt_size` tokens are the same. Those that are
// at work together share one index of these tokens. One thread uses them all.
std::function<std::shared_ptr<Drafter>()> lookup_drafters(std::size_t prompt_size);

}  // namespace nextok::decoding
