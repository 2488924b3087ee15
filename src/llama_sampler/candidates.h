#pragma once

#include <llama.h>

#include <cstddef>
#include <span>

#include "llama_sampler/simd/kernels.h"
#include "nextok/token.h"

namespace nextok::llama {

using Candidates = std::span<const llama_token_data>;

// The row that the candidates stand for, in whatever order they are, with -inf for each token that
// is missing. It is valid until this thread's next call. Throws InputError for an id that is
// outside the vocabulary, or is a candidate twice.
std::span<const float> row_of(Candidates candidates, std::size_t vocabulary,
                              const Kernels& kernels = active_kernels());

// Of a token that is a candidate.
std::size_t index_of(Candidates candidates, Token token);

}  // namespace nextok::llama
