#pragma once

// The kernels, as the host sees them. Each function queues work, or throws Error.

#include <array>
#include <cstddef>

#include "nextok/sampling/cuda.h"
#include "sampling/cuda/layout.h"

namespace nextok::sampling::cuda {

struct PickJob {
  Store store;
  CudaLogits logits;  // With its stride filled in.
  CudaPick request;
};

struct ScoreJob {
  Store store;
  CudaLogits logits;
  CudaScore request;
};

// CUDA would otherwise load a kernel at its first launch, which allocates and may wait for the GPU.
void load_head_pick();
void load_deep_pick();
void load_logprobs();
void load_history_kernels();

// One pass, which settles each row that its best few candidates decide.
void launch_head_pick(CudaStream stream, const PickJob& job, unsigned slices);
// As many passes as the other rows need.
void launch_deep_pick(CudaStream stream, const PickJob& job, unsigned slices);
void launch_logprobs(CudaStream stream, const ScoreJob& job, unsigned slices);

// Host data travels in kernel arguments, of at most 4 KB. A copy from pageable memory could wait,
// and a graph would keep its pointer rather than its contents.
template <class Item>
struct Parcel {
  static constexpr std::size_t kCapacity = 3584 / sizeof(Item);

  std::array<Item, kCapacity> items;
  unsigned size;
  unsigned later;  // How many items the parcels after this one hold.
};

struct Bias {
  Token token;
  float bias;
};

struct Target {
  Store store;
  std::size_t sequence;
};

void launch_start(CudaStream stream, const Target& target, const Rules& rules);
void launch_bias(CudaStream stream, const Target& target, const Parcel<Bias>& biases);
void launch_push(CudaStream stream, const Target& target, const Parcel<Token>& tokens);
void launch_truncate(CudaStream stream, const Target& target, std::size_t size);

}  // namespace nextok::sampling::cuda
