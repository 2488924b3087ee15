// The emulator finds the mistakes that it is there to find.

#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <array>
#include <set>
#include <string>

namespace nextok::emulator {
namespace {

// The different values that the kernel leaves in its argument, under twenty seeds.
template <class Kernel>
std::set<unsigned> outcomes(unsigned blocks, Kernel kernel) {
  std::set<unsigned> seen;
  for (std::uint64_t each = 0; each < 20; ++each) {
    seed(each);
    unsigned result = 0;
    EXPECT_EQ(run({blocks, 1}, 64, [&] { kernel(result); }), "");
    seen.insert(result);
  }
  return seen;
}

bool fails_with(std::string_view part, const std::function<void()>& kernel, unsigned blocks = 1) {
  return run({blocks, 1}, 64, kernel).find(part) != std::string::npos;
}

TEST(Emulator, ShufflesBlocksAndThreads) {
  EXPECT_EQ(outcomes(3, [](unsigned& last) { last = blockIdx.x; }).size(), 3U);
  EXPECT_GT(outcomes(1, [](unsigned& last) { last = threadIdx.x; }).size(), 8U);
}

TEST(Emulator, AMissingBarrierShows) {
  const auto pass_on = [](bool waits) {
    return outcomes(1, [waits](unsigned& result) {
      auto& values = shared_memory<std::array<unsigned, 64>>();
      values[threadIdx.x] = threadIdx.x;
      if (waits) {
        __syncthreads();
      }
      result = threadIdx.x == 0 ? values[63] : result;
    });
  };
  EXPECT_EQ(pass_on(true), std::set{63U});
  EXPECT_GT(pass_on(false).size(), 2U);
}

TEST(Emulator, FreshMemoryHoldsJunk) {
  EXPECT_FALSE(outcomes(1, [](unsigned& seen) { seen = shared_memory<unsigned>(); }).contains(0));
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, 1), cudaSuccess);
  EXPECT_NE(*static_cast<char*>(memory), 0);
  cudaFree(memory);
}

TEST(Emulator, FindsDivergence) {
  EXPECT_TRUE(fails_with("block diverge", [] {
    if (threadIdx.x < 32) {
      __syncthreads();
    }
  }));
  // Outside the macro, within which both calls would have one line.
  const auto wait_apart = [] {
    if (threadIdx.x < 32) {
      __syncthreads();
      return;
    }
    __syncthreads();
  };
  EXPECT_TRUE(fails_with("block diverge", wait_apart));
  EXPECT_TRUE(fails_with("warp diverge", [] {
    if (threadIdx.x != 5) {
      __reduce_max_sync(~0U, 1);
    }
  }));
}

TEST(Emulator, FindsAWaitForBlocksThatAreNotResident) {
  unsigned arrived = 0;
  const auto wait_for_all = [&] {
    if (threadIdx.x == 0) {
      atomicAdd(&arrived, 1U);
      while (atomicAdd(&arrived, 0U) < gridDim.x) {
        __nanosleep(1);
      }
    }
  };
  EXPECT_TRUE(fails_with("deadlock", wait_for_all, 8));
}

TEST(Emulator, FindsAMisalignedLoad) {
  alignas(16) const std::array<char, 32> bytes = {};
  const void* address = &bytes[4];
  EXPECT_TRUE(fails_with("misaligned", [&] { __ldg(static_cast<const uint4*>(address)); }));
}

TEST(Emulator, RefusesAKernelThatIsNotLoaded) {
  static const char kEntry = 0;
  const cudaLaunchConfig_t config = {.gridDim = dim3(1), .blockDim = dim3(32)};
  EXPECT_NE(submit_kernel(config, &kEntry, [] {}), cudaSuccess);
  mark_loaded(&kEntry);
  EXPECT_EQ(submit_kernel(config, &kEntry, [] {}), cudaSuccess);
}

TEST(Emulator, ACaptureRefusesWaitsAndAllocations) {
  static const char kEntry = 0;
  cudaStream_t stream = nullptr;
  void* memory = nullptr;
  mark_loaded(&kEntry);
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_NE(cudaMalloc(&memory, 1), cudaSuccess);
  EXPECT_NE(cudaStreamSynchronize(stream), cudaSuccess);
  EXPECT_NE(submit_kernel({.stream = nullptr}, &kEntry, [] {}), cudaSuccess);
  cudaStreamDestroy(stream);
}

}  // namespace
}  // namespace nextok::emulator
