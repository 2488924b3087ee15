#pragma once

#include <algorithm>
#include <cstddef>

#include "sampling/cuda/block.cuh"

namespace nextok::sampling::cuda {

// Calls visit(token, counter, enters) for each token that enters or leaves a window as the history
// grows from `from` tokens to `to`.
template <class Visit>
__device__ void for_each_move(const Rules& rules, const Token* tokens, Edit* edits, unsigned from,
                              unsigned to, Visit visit) {
  const auto slide = [&](unsigned position, unsigned first, unsigned window,
                         unsigned Edit::* counter) {
    if (window != 0 && position >= first) {
      visit(tokens[position], edits[tokens[position]].*counter, true);
      if (position - first >= window) {
        visit(tokens[position - window], edits[tokens[position - window]].*counter, false);
      }
    }
  };
  for (unsigned position = from + threadIdx.x; position < to; position += kThreads) {
    slide(position, 0, rules.repeats_window, &Edit::repeats);
    slide(position, rules.first_use, rules.uses_window, &Edit::uses);
  }
}

// Moves the end of a history either way, over tokens that are already stored. One block calls it.
__device__ inline void resize_history(const Store& store, std::size_t index, unsigned from,
                                      unsigned to) {
  Sequence& sequence = store.sequences[index];
  __syncthreads();
  if (threadIdx.x == 0) {
    sequence.size = to;
  }
  const Rules& rules = sequence.rules;
  if (rules.repeats_window == 0 && rules.uses_window == 0) {
    return;
  }
  Edit* edits = store.edits_of(index);
  const auto for_each = [&](auto visit) {
    for_each_move(rules, store.tokens_of(index), edits, std::min(from, to), std::max(from, to),
                  visit);
  };
  // A count may wrap below zero on the way; it ends the same in any order.
  for_each([&](Token /*token*/, unsigned& counter, bool enters) {
    atomicAdd(&counter, enters == (to > from) ? 1U : ~0U);
  });
  __syncthreads();
  for_each([&](Token token, const unsigned& /*counter*/, bool /*enters*/) {
    const Edit edit = edits[token];
    unsigned* word = store.edited_of(index) + token / 32;
    const unsigned bit = 1U << static_cast<unsigned>(token % 32);
    if (edit.bias != 0 || edit.repeats != 0 || edit.uses != 0) {
      atomicOr(word, bit);
    } else {
      atomicAnd(word, ~bit);
    }
  });
}

}  // namespace nextok::sampling::cuda
