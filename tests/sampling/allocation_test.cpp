#include <gtest/gtest.h>

#include <vector>

#include "nextok/sampling.h"
#include "sampling/more_cases.h"
#include "support/allocations.h"

namespace nextok {
namespace {

TEST(Allocation, NoneAfterOnePickWhateverTheRowAndSettings) {
  constexpr std::size_t kSize = 20'000;
  const std::vector<float> first_row(kSize);
  const Sampler greedy;
  const std::size_t when_cold = test::allocations();
  EXPECT_EQ(greedy.pick(first_row), 0);
  EXPECT_GT(test::allocations(), when_cold);

  Logprobs raw;
  Logprobs policy;
  raw.top.reserve(20);
  policy.top.reserve(20);
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    test::MoreCase input(seed, kSize);
    if (seed < 150) {
      input.settings = test::RandomCase(seed, kSize).settings;
    }
    const Sampler sampler = input.sampler();
    History history(input.settings, input.prompt);
    history.reserve(input.prompt.size() + 10, kSize);
    try {
      const std::size_t before = test::allocations();
      for (int step = 0; step < 10; ++step) {
        const LogprobCapture capture =
            step % 2 == 0 ? LogprobCapture{} : LogprobCapture{&raw, &policy, 20};
        history.push(
            sampler.pick(input.logits(), {.history = &history, .mask = input.mask}, capture));
      }
      ASSERT_EQ(test::allocations(), before) << "case " << seed;
    } catch (const LogitsError&) {
      EXPECT_TRUE(history.reply().empty());  // The case bans every candidate.
    }
  }
}

}  // namespace
}  // namespace nextok
