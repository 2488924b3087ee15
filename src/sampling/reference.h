#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nextok/sampling/logits.h"
#include "nextok/token.h"
#include "sampling/chain.h"
#include "sampling/draw/philox.h"

// The sampler chain exactly as the manual defines it: scalar, with a full sort. The SIMD path is
// tested against it, so the two share nothing but the arithmetic.
namespace nextok::sampling::reference {

struct Candidate {
  Token token = 0;
  float score = 0;
};

struct Distribution {
  std::vector<Candidate> survivors;  // Best first.
  float temperature = 0;
};

// Everything before the draw: masks, bias, penalties and filters.
Distribution distribution(const Chain& chain, Logits logits, TokenMask mask,
                          std::span<const Token> prompt, std::span<const Token> reply,
                          const RandomStreams& rng);

// The survivors of distribution(), for a chain without XTC, which would need random numbers.
std::vector<Candidate> survivors(const Chain& chain, Logits logits, TokenMask mask,
                                 std::span<const Token> prompt, std::span<const Token> reply);

// Applies the temperature, by default the chain's own, and draws.
Token draw(const Chain& chain, std::span<const Candidate> survivors, const RandomStreams& rng,
           std::optional<float> dynamic_temperature = {});

}  // namespace nextok::sampling::reference
