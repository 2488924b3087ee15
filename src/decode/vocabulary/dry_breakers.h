#pragma once

#include <memory>
#include <span>
#include <string>

#include "nextok/decode/vocabulary.h"
#include "sampling/penalties/dry.h"

namespace nextok::decoding {

// Turns dry_sequence_breakers into token sequences. A token that contains a breaker is a breaker by
// itself. A token that ends with the start of one is followed by the tokens of the rest.
std::shared_ptr<const sampling::BreakerTable> tokenize_breakers(
    std::span<const std::string> breakers, const Vocabulary& vocabulary);

}  // namespace nextok::decoding
