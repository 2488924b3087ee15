// Runs the checks on a real GPU. Usage: sampling_gpu_checks [EFFORT]

#include <cstdlib>
#include <exception>
#include <iostream>

#include "sampling/cuda/harness.h"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  const std::uint64_t effort = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 64;
  if (effort == 0 || argc > 2) {
    std::cerr << "usage: sampling_gpu_checks [EFFORT], a number from 1 up\n";
    return 2;
  }
  if (int device = 0; cudaGetDevice(&device) != cudaSuccess) {
    std::cerr << "no GPU: " << cudaGetErrorString(cudaGetDevice(&device)) << '\n';
    return kSkipped;
  }
  bool passed = true;
  for (const auto& [name, run] : nextok::test::all_cuda_checks()) {
    std::cout << name << ": " << std::flush;
    try {
      run(effort);
      std::cout << "passed\n";
    } catch (const std::exception& error) {
      std::cout << "FAILED: " << error.what() << '\n';
      passed = false;
    }
  }
  return passed ? 0 : 1;
}
