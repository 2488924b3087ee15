#pragma once

// Stands in for the toolkit's header, so that the kernels' own source compiles as C++ and runs on
// the CPU. It has only what nextok and its tests use. Threads are fibers of the calling thread.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>

#include "sampling/cuda/emulator/machine.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
// NOLINTBEGIN(readability-non-const-parameter): CUDA's names and signatures.

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)

using CallSite = nextok::emulator::Site;

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

struct dim3 {
  dim3() = default;
  explicit dim3(unsigned width, unsigned height = 1) : x(width), y(height) {}
  unsigned x = 1;
  unsigned y = 1;
};

inline constexpr const auto& threadIdx = nextok::emulator::place.thread;
inline constexpr const auto& blockIdx = nextok::emulator::place.block;
inline constexpr const auto& gridDim = nextok::emulator::place.grid;

template <class Memory>
Memory& shared_memory() {
  static const std::size_t offset = nextok::emulator::reserve_shared(sizeof(Memory));
  return *reinterpret_cast<Memory*>(nextok::emulator::place.shared + offset);
}

inline int __syncthreads_count(int condition, CallSite site = CallSite::current()) {
  return nextok::emulator::barrier(condition != 0, site);
}

inline void __syncthreads(CallSite site = CallSite::current()) {
  nextok::emulator::barrier(false, site);
}

inline void __threadfence() { nextok::emulator::yield(); }
inline void __nanosleep(unsigned /*nanoseconds*/) { nextok::emulator::sleep(); }

// The value that the lane `source` passes.
template <class Value>
Value shuffle(unsigned lanes, Value value, unsigned source, CallSite site) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(value));
  std::memcpy(&value, &nextok::emulator::exchange(lanes, bits, site)[source], sizeof(value));
  return value;
}

template <class Value>
Value __shfl_xor_sync(unsigned lanes, Value value, int bits, CallSite site = CallSite::current()) {
  return shuffle(lanes, value, (threadIdx.x % 32) ^ static_cast<unsigned>(bits), site);
}

template <class Value>
Value __shfl_up_sync(unsigned lanes, Value value, unsigned delta,
                     CallSite site = CallSite::current()) {
  const unsigned lane = threadIdx.x % 32;
  return shuffle(lanes, value, lane >= delta ? lane - delta : lane, site);
}

inline unsigned __reduce_max_sync(unsigned lanes, unsigned value,
                                  CallSite site = CallSite::current()) {
  return static_cast<unsigned>(std::ranges::max(nextok::emulator::exchange(lanes, value, site)));
}

template <class Value>
Value __ldg(const Value* typed) {
  const void* address = typed;
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(Value) != 0) {
    nextok::emulator::trap("a misaligned load");
  }
  Value value;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

template <class Value, class Change>
Value atomically(Value* address, Change change) {
  nextok::emulator::sometimes_yield();
  return std::exchange(*address, change(*address));
}

template <class Value>
Value atomicAdd(Value* address, Value value) {
  return atomically(address, [&](Value old) { return old + value; });
}
inline unsigned atomicOr(unsigned* address, unsigned value) {
  return atomically(address, [&](unsigned old) { return old | value; });
}
inline unsigned atomicAnd(unsigned* address, unsigned value) {
  return atomically(address, [&](unsigned old) { return old & value; });
}
inline unsigned atomicExch(unsigned* address, unsigned value) {
  return atomically(address, [&](unsigned /*old*/) { return value; });
}
inline unsigned atomicInc(unsigned* address, unsigned last) {
  return atomically(address, [&](unsigned old) { return old >= last ? 0 : old + 1; });
}

enum cudaError_t { cudaSuccess, cudaErrorUnknown };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal };
inline constexpr unsigned cudaStreamNonBlocking = 1;

using cudaStream_t = struct CUstream_st*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = cudaGraph_t;

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  cudaStream_t stream;
};

struct cudaFuncAttributes {};

// The message of the last error.
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);

// Fresh memory holds junk. All of these fail while a stream is being captured.
cudaError_t cudaMalloc(void** memory, std::size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMemset(void* memory, int value, std::size_t bytes);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);

cudaError_t mark_loaded(const void* entry);

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/, Kernel* kernel) {
  return mark_loaded(reinterpret_cast<const void*>(kernel));
}

// Runs the kernel at once, unless its stream is being captured. It fails if the kernel has not been
// loaded, where CUDA would allocate and might wait.
cudaError_t submit_kernel(const cudaLaunchConfig_t& config, const void* entry,
                          std::function<void()> kernel);

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096);
  return submit_kernel(*config, reinterpret_cast<const void*>(kernel),
                       [=] { kernel(arguments...); });
}

// NOLINTEND(readability-non-const-parameter)
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
