// The kernels that start a sequence and change its history. Each is one block.

#include "sampling/cuda/history.cuh"
#include "sampling/cuda/kernels.h"

namespace nextok::sampling::cuda {
namespace {

NEXTOK_KERNEL(kResident) start_sequence(const Target target, const Rules rules) {
  Edit* edits = target.store.edits_of(target.sequence);
  unsigned* edited = target.store.edited_of(target.sequence);
  for (std::size_t word = threadIdx.x; word < target.store.words(); word += kThreads) {
    for (unsigned bits = edited[word], bit = 0; bits != 0; bits /= 2, ++bit) {
      if (bits % 2 != 0) {
        edits[word * 32 + bit] = {};
      }
    }
    edited[word] = 0;
  }
  if (threadIdx.x == 0) {
    target.store.sequences[target.sequence] = {
        .rules = rules, .size = 0, .fault = CudaStatus::ok, .started = true};
  }
}

NEXTOK_KERNEL(kResident)
set_biases(const Target target, const __grid_constant__ Parcel<Bias> biases) {
  for (unsigned i = threadIdx.x; i < biases.size; i += kThreads) {
    const auto id = static_cast<unsigned>(biases.items[i].token);
    target.store.edits_of(target.sequence)[id].bias = biases.items[i].bias;
    atomicOr(target.store.edited_of(target.sequence) + id / 32, 1U << id % 32);
  }
}

NEXTOK_KERNEL(kResident)
push_tokens(const Target target, const __grid_constant__ Parcel<Token> tokens) {
  Sequence& sequence = target.store.sequences[target.sequence];
  const unsigned size = sequence.size;
  const bool sound = sequence.fault == CudaStatus::ok;
  __syncthreads();
  if (!sound) {
    return;
  }
  if (tokens.size + tokens.later > target.store.history - size) {
    if (threadIdx.x == 0) {
      sequence.fault = CudaStatus::history_full;
    }
    return;
  }
  for (unsigned i = threadIdx.x; i < tokens.size; i += kThreads) {
    target.store.tokens_of(target.sequence)[size + i] = tokens.items[i];
  }
  resize_history(target.store, target.sequence, size, size + tokens.size);
}

NEXTOK_KERNEL(kResident) roll_back(const Target target, const std::size_t size) {
  Sequence& sequence = target.store.sequences[target.sequence];
  const unsigned from = sequence.size;
  const bool possible = size >= sequence.rules.prompt_size && size <= from;
  if (threadIdx.x == 0) {
    sequence.fault = possible ? CudaStatus::ok : CudaStatus::bad_rollback;
  }
  if (possible) {
    resize_history(target.store, target.sequence, from, static_cast<unsigned>(size));
  }
}

}  // namespace

void load_history_kernels() {
  load_kernel(start_sequence);
  load_kernel(set_biases);
  load_kernel(push_tokens);
  load_kernel(roll_back);
}

void launch_start(CudaStream stream, const Target& target, const Rules& rules) {
  launch(start_sequence, stream, dim3(1), target, rules);
}

void launch_bias(CudaStream stream, const Target& target, const Parcel<Bias>& biases) {
  launch(set_biases, stream, dim3(1), target, biases);
}

void launch_push(CudaStream stream, const Target& target, const Parcel<Token>& tokens) {
  launch(push_tokens, stream, dim3(1), target, tokens);
}

void launch_truncate(CudaStream stream, const Target& target, std::size_t size) {
  launch(roll_back, stream, dim3(1), target, size);
}

}  // namespace nextok::sampling::cuda
