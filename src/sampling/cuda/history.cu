// The kernels that start a sequence and change its history. Each is one block.

#include "sampling/cuda/history.cuh"
#include "sampling/cuda/kernels.h"

namespace nextok::sampling::cuda {
namespace {

NEXTOK_KERNEL(kBlocksPerSm) start_sequence(const SequenceRef target, const Params params) {
  Adjustment* adjustments = target.buffers.adjustments_of(target.sequence);
  unsigned* adjusted = target.buffers.adjusted_of(target.sequence);
  for (std::size_t word = threadIdx.x; word < target.buffers.words(); word += kThreads) {
    for (unsigned bits = adjusted[word], bit = 0; bits != 0; bits /= 2, ++bit) {
      if (bits % 2 != 0) {
        adjustments[word * 32 + bit] = {};
      }
    }
    adjusted[word] = 0;
  }
  if (threadIdx.x == 0) {
    target.buffers.sequences[target.sequence] = {
        .params = params, .size = 0, .error = CudaStatus::ok, .started = true};
  }
}

NEXTOK_KERNEL(kBlocksPerSm)
set_biases(const SequenceRef target, const __grid_constant__ Chunk<Bias> biases) {
  for (unsigned i = threadIdx.x; i < biases.size; i += kThreads) {
    const auto id = static_cast<unsigned>(biases.items[i].token);
    target.buffers.adjustments_of(target.sequence)[id].bias = biases.items[i].bias;
    atomicOr(target.buffers.adjusted_of(target.sequence) + id / 32, 1U << id % 32);
  }
}

NEXTOK_KERNEL(kBlocksPerSm)
push_tokens(const SequenceRef target, const __grid_constant__ Chunk<Token> tokens) {
  Sequence& sequence = target.buffers.sequences[target.sequence];
  const unsigned size = sequence.size;
  const bool failed = sequence.error != CudaStatus::ok;
  __syncthreads();
  if (failed) {
    return;
  }
  if (tokens.size + tokens.remaining > target.buffers.history - size) {
    if (threadIdx.x == 0) {
      sequence.error = CudaStatus::history_full;
    }
    return;
  }
  for (unsigned i = threadIdx.x; i < tokens.size; i += kThreads) {
    target.buffers.tokens_of(target.sequence)[size + i] = tokens.items[i];
  }
  resize_history(target.buffers, target.sequence, size, size + tokens.size);
}

NEXTOK_KERNEL(kBlocksPerSm) roll_back(const SequenceRef target, const std::size_t size) {
  Sequence& sequence = target.buffers.sequences[target.sequence];
  const unsigned from = sequence.size;
  const bool possible = size >= sequence.params.prompt_size && size <= from;
  if (threadIdx.x == 0) {
    sequence.error = possible ? CudaStatus::ok : CudaStatus::bad_rollback;
  }
  if (possible) {
    resize_history(target.buffers, target.sequence, from, static_cast<unsigned>(size));
  }
}

}  // namespace

void load_history_kernels() {
  load_kernel(start_sequence);
  load_kernel(set_biases);
  load_kernel(push_tokens);
  load_kernel(roll_back);
}

void launch_start(CudaStream stream, const SequenceRef& target, const Params& params) {
  launch(start_sequence, stream, dim3(1), target, params);
}

void launch_bias(CudaStream stream, const SequenceRef& target, const Chunk<Bias>& biases) {
  launch(set_biases, stream, dim3(1), target, biases);
}

void launch_push(CudaStream stream, const SequenceRef& target, const Chunk<Token>& tokens) {
  launch(push_tokens, stream, dim3(1), target, tokens);
}

void launch_truncate(CudaStream stream, const SequenceRef& target, std::size_t size) {
  launch(roll_back, stream, dim3(1), target, size);
}

}  // namespace nextok::sampling::cuda
