#pragma once

#include <memory>
#include <span>
#include <string>

#include "nextok/decode/vocabulary.h"
#include "sampling/penalties/breaker_table.h"

namespace nextok::decoding {

// Spells DRY's breakers in a vocabulary's tokens, as docs/more-samplers.md defines.
std::shared_ptr<const sampling::BreakerTable> spell_breakers(std::span<const std::string> breakers,
                                                             const Vocabulary& vocabulary);

}  // namespace nextok::decoding
