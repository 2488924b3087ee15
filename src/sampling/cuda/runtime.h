#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "nextok/error.h"

namespace nextok::sampling::cuda {

inline void check(cudaError_t result, std::string_view doing) {
  if (result != cudaSuccess) {
    throw Error("CUDA could not " + std::string(doing) + ": " + cudaGetErrorString(result));
  }
}

struct FreeOnDevice {
  void operator()(void* memory) const { cudaFree(memory); }
};

using DeviceMemory = std::unique_ptr<void, FreeOnDevice>;

inline DeviceMemory allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocate " + std::to_string(bytes) + " bytes");
  return DeviceMemory(memory);
}

}  // namespace nextok::sampling::cuda
