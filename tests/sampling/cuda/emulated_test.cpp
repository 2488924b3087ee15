// Runs the checks on the kernels' own source, in the emulator.

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "sampling/cuda/harness.h"
#include "sampling/random_case.h"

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

// An H100 gives one row hundreds of blocks, where the checks above have a dozen. The row is long
// enough for both kernels to use kMaxSlices.
TEST(EmulatedH100, SpreadsOneRowOverTheWholeChip) {
  Random random(7);
  const std::vector<float> row = random_row(random, Shape::flat, 550'000);
  const DeviceRows rows({row});
  const int few = std::exchange(emulator::multiprocessors, 132);
  CudaSampler sampler({.vocabulary = row.size(), .history = 1});
  emulator::multiprocessors = few;
  for (const SamplingSettings& settings :
       std::vector<SamplingSettings>{{.temperature = 1, .top_k = 50, .seed = 1},
                                     {.temperature = 2, .top_k = 1000, .top_p = 0.9, .seed = 2},
                                     {.temperature = 5, .seed = 3, .draw = Draw::gumbel}}) {
    sampler.start(test_stream(), 0, settings);
    EXPECT_EQ(pick_now(sampler, rows)[0].token, reference_pick(settings, row, {}, {}));
  }
}

}  // namespace
}  // namespace nextok::test
