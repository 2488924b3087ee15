#pragma once

// Launches, and the reductions and scans of a warp or a block. Every thread of the warp or block
// must make each such call.

#include <cuda_runtime.h>

#include <array>
#include <type_traits>

#include "sampling/cuda/layout.h"
#include "sampling/cuda/runtime.h"

#ifdef __CUDACC__
#define NEXTOK_UNROLL _Pragma("unroll")

// The block's one object of this type. An emulator's <cuda_runtime.h> brings its own.
template <class Memory>
__device__ Memory& shared_memory() {
  __shared__ Memory memory;
  return memory;
}
#else
#define NEXTOK_UNROLL
#endif

#define NEXTOK_KERNEL(blocks_per_sm) __global__ __launch_bounds__(kThreads, blocks_per_sm) void

namespace nextok::sampling::cuda {

// Asking about a kernel makes CUDA load it.
template <class Kernel>
void load_kernel(Kernel* kernel) {
  cudaFuncAttributes attributes = {};
  check(cudaFuncGetAttributes(&attributes, kernel), "load a kernel");
}

template <class... Arguments>
void launch(void (*kernel)(Arguments...), CudaStream stream, dim3 grid,
            const std::type_identity_t<Arguments>&... arguments) {
  cudaLaunchConfig_t config = {};
  config.gridDim = grid;
  config.blockDim = dim3(kThreads);
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

inline constexpr unsigned kAllLanes = ~0U;

__device__ inline unsigned lane() { return threadIdx.x % kLanes; }
__device__ inline unsigned warp() { return threadIdx.x / kLanes; }

struct Add {
  template <class Value>
  constexpr Value operator()(Value a, Value b) const {
    return a + b;
  }
};

struct Max {
  template <class Value>
  constexpr Value operator()(Value a, Value b) const {
    return a < b ? b : a;
  }
};

template <class Value, class Combine>
__device__ Value warp_reduce(Value value, Combine combine) {
  NEXTOK_UNROLL
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

// One instruction, from sm_80 on.
__device__ inline unsigned warp_reduce(unsigned value, Max /*combine*/) {
  return __reduce_max_sync(kAllLanes, value);
}

// Gives every thread the values of each warp's last lane.
template <class Value>
__device__ std::array<Value, kWarps> gather_warps(Value value) {
  auto& slots = shared_memory<std::array<Value, kWarps>>();
  if (lane() == kLanes - 1) {
    slots[warp()] = value;
  }
  __syncthreads();
  const std::array<Value, kWarps> values = slots;
  __syncthreads();
  return values;
}

template <class Value, class Combine>
__device__ Value block_reduce(Value value, Combine combine) {
  const std::array<Value, kWarps> parts = gather_warps(warp_reduce(value, combine));
  Value result = parts[0];
  NEXTOK_UNROLL
  for (unsigned i = 1; i < kWarps; ++i) {
    result = combine(result, parts[i]);
  }
  return result;
}

__device__ inline unsigned block_count(bool condition) {
  return static_cast<unsigned>(__syncthreads_count(static_cast<int>(condition)));
}

struct RunningSum {
  Mass through;  // This thread's mass and that of the threads before it.
  Mass total;
};

__device__ inline RunningSum block_scan(Mass mass) {
  NEXTOK_UNROLL
  for (unsigned distance = 1; distance < kLanes; distance *= 2) {
    const Mass before = __shfl_up_sync(kAllLanes, mass, distance);
    mass += lane() >= distance ? before : 0;
  }
  const std::array<Mass, kWarps> parts = gather_warps(mass);
  RunningSum sum = {.through = mass, .total = 0};
  NEXTOK_UNROLL
  for (unsigned i = 0; i < kWarps; ++i) {
    sum.through += i < warp() ? parts[i] : 0;
    sum.total += parts[i];
  }
  return sum;
}

// True in the last of a row's gridDim.x callers, which then sees all that the others wrote. No
// block waits, so they need not be resident together. The counter wraps back to zero.
__device__ inline bool arrives_last(unsigned& arrivals) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(&arrivals, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  return block_count(last) != 0;
}

}  // namespace nextok::sampling::cuda
