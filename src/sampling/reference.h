#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nextok/sampling/logits.h"
#include "nextok/token.h"
#include "sampling/chain.h"
#include "sampling/draw/philox.h"

// The chain as docs/sampling.md and more-samplers.md word it: scalar, with a full sort. Every
// kernel is tested against it, so it shares only the arithmetic with them.
namespace nextok::sampling::reference {

struct Candidate {
  Token token = 0;
  float score = 0;
};

struct Distribution {
  std::vector<Candidate> survivors;  // Best first.
  float temperature = 0;
};

// Steps 1 to 8, with all that stands between them.
Distribution distribution(const Chain& chain, Logits logits, TokenMask mask,
                          std::span<const Token> prompt, std::span<const Token> reply,
                          const Dice& dice);

// Its survivors, for a chain without XTC.
std::vector<Candidate> survivors(const Chain& chain, Logits logits, TokenMask mask,
                                 std::span<const Token> prompt, std::span<const Token> reply);

// Steps 9 and 10, by default at the chain's own temperature.
Token draw(const Chain& chain, std::span<const Candidate> survivors, const Dice& dice,
           std::optional<float> dynamic_temperature = {});

}  // namespace nextok::sampling::reference
