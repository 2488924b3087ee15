#pragma once

#include <llama.h>

#include <cstddef>
#include <span>

#include "llama_sampler/simd/kernels.h"
#include "nextok/token.h"

namespace nextok::llama {

using Candidates = std::span<const llama_token_data>;

// Turns llama.cpp's candidates, in any order, into a row of logits by id, with -inf for each token
// that is missing. It is valid until this thread's next call. Throws InputError for an id that is
// outside the vocabulary, or is a candidate twice.
std::span<const float> row_of(Candidates candidates, std::size_t vocabulary,
                              const Kernels& kernels = active_kernels());

// The index of a token that is among the candidates.
std::size_t index_of(Candidates candidates, Token token);

}  // namespace nextok::llama
