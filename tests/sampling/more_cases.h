#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "sampling/random_case.h"

namespace nextok::test {

// A RandomCase with DRY, top_n_sigma, typical_p, XTC and dynamic temperature on top, from random
// numbers of their own. Recorded picks depend on it, so it must go on making the same cases.
struct MoreCase : RandomCase {
  MoreCase(std::uint64_t seed, std::size_t size);

  [[nodiscard]] Sampler sampler() const { return Sampler(settings, breakers); }

  TokenSequences breakers;
};

// Tokens of the alphabet, with many copies of earlier stretches.
std::vector<Token> repetitive_tokens(Random& random, std::span<const Token> alphabet,
                                     std::size_t count);

std::vector<Token> best_tokens(std::span<const float> row, std::size_t count);

}  // namespace nextok::test
