// Runs the checks on the kernels' own source, in the emulator.

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "sampling/cuda/harness.h"

namespace nextok::test {
namespace {

class EmulatedCuda : public testing::TestWithParam<std::size_t> {};

// NEXTOK_CUDA_EFFORT asks for more cases, and so for other orders of the threads.
TEST_P(EmulatedCuda, Passes) {
  const char* given = std::getenv("NEXTOK_CUDA_EFFORT");
  const std::uint64_t effort = given != nullptr ? std::stoull(given) : NEXTOK_DEFAULT_EFFORT;
  ASSERT_GT(effort, 0U);
  emulator::seed(effort * 100 + GetParam());
  EXPECT_NO_THROW(all_cuda_checks()[GetParam()].run(effort));
}

INSTANTIATE_TEST_SUITE_P(, EmulatedCuda, testing::Range<std::size_t>(0, all_cuda_checks().size()),
                         [](const auto& test) {
                           return std::string(all_cuda_checks()[test.param].name);
                         });

}  // namespace
}  // namespace nextok::test
