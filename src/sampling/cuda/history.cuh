#pragma once

// Keeps the penalties' counts in step with a sequence's history.

#include <algorithm>
#include <cstddef>

#include "sampling/cuda/block.cuh"

namespace nextok::sampling::cuda {

// Calls visit(token, counter, enters) for each token that enters or leaves a window as the history
// grows from `from` tokens to `to`.
template <class Visit>
__device__ void for_each_move(const Params& params, const Token* tokens, Adjustment* adjustments,
                              unsigned from, unsigned to, Visit visit) {
  const auto slide = [&](unsigned position, unsigned first, unsigned window,
                         unsigned Adjustment::* counter) {
    if (window != 0 && position >= first) {
      visit(tokens[position], adjustments[tokens[position]].*counter, true);
      if (position - first >= window) {
        visit(tokens[position - window], adjustments[tokens[position - window]].*counter, false);
      }
    }
  };
  for (unsigned position = from + threadIdx.x; position < to; position += kThreads) {
    slide(position, 0, params.repeats_window, &Adjustment::repeats);
    slide(position, params.first_use, params.uses_window, &Adjustment::uses);
  }
}

// Grows a history over tokens that are already stored, or shrinks it. One block calls it.
__device__ inline void resize_history(const Buffers& buffers, std::size_t index, unsigned from,
                                      unsigned to) {
  Sequence& sequence = buffers.sequences[index];
  __syncthreads();
  if (threadIdx.x == 0) {
    sequence.size = to;
  }
  const Params& params = sequence.params;
  if (params.repeats_window == 0 && params.uses_window == 0) {
    return;
  }
  Adjustment* adjustments = buffers.adjustments_of(index);
  const auto for_each = [&](auto visit) {
    for_each_move(params, buffers.tokens_of(index), adjustments, std::min(from, to),
                  std::max(from, to), visit);
  };
  // A count may wrap below zero on the way, but it ends the same in any order.
  for_each([&](Token /*token*/, unsigned& counter, bool enters) {
    atomicAdd(&counter, enters == (to > from) ? 1U : ~0U);
  });
  __syncthreads();
  for_each([&](Token token, const unsigned& /*counter*/, bool /*enters*/) {
    const Adjustment adjustment = adjustments[token];
    unsigned* word = buffers.adjusted_of(index) + token / 32;
    const unsigned bit = 1U << static_cast<unsigned>(token % 32);
    if (adjustment.bias != 0 || adjustment.repeats != 0 || adjustment.uses != 0) {
      atomicOr(word, bit);
    } else {
      atomicAnd(word, ~bit);
    }
  });
}

}  // namespace nextok::sampling::cuda
