#pragma once

#include "nextok/decode/vocabulary.h"
#include "nextok/sampling/sampler.h"

namespace nextok::decoding {

// A sampler with DRY's breakers spelled in the vocabulary's tokens, if it has any.
Sampler sampler_for(SamplingSettings settings, const Vocabulary& vocabulary);

}  // namespace nextok::decoding
