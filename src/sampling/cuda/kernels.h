#pragma once

// The kernels, as the host sees them. Each function queues work, or throws Error.

#include <array>
#include <cstddef>

#include "nextok/sampling/cuda.h"
#include "sampling/cuda/layout.h"

namespace nextok::sampling::cuda {

struct PickJob {
  Buffers buffers;
  CudaLogits logits;  // With its stride filled in.
  CudaPick request;
};

struct ScoreJob {
  Buffers buffers;
  CudaLogits logits;
  CudaScore request;
};

// CUDA would otherwise load a kernel at its first launch, which allocates and may wait for the GPU.
void load_top_pick();
void load_full_pick();
void load_logprobs();
void load_history_kernels();

// A pick is a launch of top_pick and then one of full_pick. Each row gets `slices` blocks.
void launch_top_pick(CudaStream stream, const PickJob& job, unsigned slices);
void launch_full_pick(CudaStream stream, const PickJob& job, unsigned slices);
void launch_logprobs(CudaStream stream, const ScoreJob& job, unsigned slices);

// Host data travels in kernel arguments, of at most 4 KB. A copy from pageable memory could wait,
// and a graph would keep its pointer rather than its contents.
template <class Item>
struct Chunk {
  static constexpr std::size_t kCapacity = 3584 / sizeof(Item);

  std::array<Item, kCapacity> items;
  unsigned size;
  unsigned remaining;  // How many items the chunks after this one hold.
};

struct Bias {
  Token token;
  float bias;
};

struct SequenceRef {
  Buffers buffers;
  std::size_t sequence;
};

void launch_start(CudaStream stream, const SequenceRef& target, const Params& params);
void launch_bias(CudaStream stream, const SequenceRef& target, const Chunk<Bias>& biases);
void launch_push(CudaStream stream, const SequenceRef& target, const Chunk<Token>& tokens);
void launch_truncate(CudaStream stream, const SequenceRef& target, std::size_t size);

}  // namespace nextok::sampling::cuda
