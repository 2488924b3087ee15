#pragma once

#include <cstddef>
#include <vector>

#include "nextok/sampling/logprobs.h"
#include "nextok/sampling/sampler.h"
#include "sampling/chain.h"
#include "sampling/simd/kernels.h"

// Runs the sampler chain with SIMD kernels. Each function gives the same result as reference.h.
namespace nextok::sampling {

Token pick_token(const Kernels& kernels, const Pick& pick, const LogprobCapture& capture = {});

// Best first, with their logprobs in the draw.
std::vector<TokenLogprob> list_survivors(const Kernels& kernels, const Pick& pick);

std::vector<TokenWeight> list_weights(const Kernels& kernels, const Pick& pick);

void score_token(const Kernels& kernels, const Pick& pick, Token token,
                 const LogprobCapture& capture);

}  // namespace nextok::sampling
