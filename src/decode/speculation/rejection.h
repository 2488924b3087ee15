#pragma once

#include <vector>

#include "nextok/sampling/sampler.h"
#include "sampling/draw/philox.h"

// Speculative sampling, of Leviathan, Kalman and Matias (2023) and Chen and others (2023). It works
// on integer weights and in a fixed order, so that a seed repeats on every CPU.
namespace nextok::decoding {

using Weights = std::vector<TokenWeight>;

Token draw_draft(const Weights& drafter, const sampling::RandomStreams& rng);

// The draft with probability min(1, p / q), and otherwise a draw from max(0, p - q).
Token accept_or_replace(Token draft, const Weights& drafter, const Weights& target,
                        const sampling::RandomStreams& rng);

}  // namespace nextok::decoding
