#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "nextok/decode/drafter.h"

namespace nextok::decoding {

// Makes lookup drafters for replies whose first `prompt_size` tokens are the same. Drafters that
// are alive at the same time share one index of those tokens. Use them all on one thread.
std::function<std::shared_ptr<Drafter>()> lookup_drafters(std::size_t prompt_size,
                                                          std::size_t shortest_match = 1);

}  // namespace nextok::decoding
