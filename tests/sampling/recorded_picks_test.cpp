// Users store seeds, so no processor and no release may give other tokens than those on record.
// RandomCase and MoreCase make the inputs, and must go on making the same ones.

#include <gtest/gtest.h>

#include <fstream>
#include <string>

#include "nextok/error.h"
#include "sampling/more_cases.h"
#include "sampling/simd/kernels.h"

namespace nextok::recorded_picks_test {
namespace {

std::size_t size_of(std::uint32_t index) {
  if (index % 300 == 299) {
    return index % 600 == 299 ? 151'936 : 49'152;
  }
  return 1 + std::size_t{index} * 7919 % (index % 10 == 9 ? 20'000 : 1500);
}

// Three picks, at positions and choices across their range, or "none" if no candidate is left.
std::string picks_of(const test::RandomCase& input, const Sampler& sampler, std::uint32_t index) {
  History history(input.settings, input.prompt);
  for (const Token token : input.reply) {
    history.push(token);
  }
  std::string line;
  try {
    for (const std::uint32_t position : {0U, index, ~index}) {
      const PickContext context = {
          .history = &history, .position = position, .choice = position % 5, .mask = input.mask};
      line += (line.empty() ? "" : " ") + std::to_string(sampler.pick(input.logits(), context));
    }
  } catch (const LogitsError&) {
    return "none";
  }
  return line;
}

template <class Picks>
void expect_record(const char* path, std::uint32_t cases, const Picks& picks) {
  std::ifstream record(path);
  std::uint32_t index = 0;
  for (std::string line; std::getline(record, line); ++index) {
    ASSERT_EQ(picks(index), line) << "line " << index + 1 << ", on " << simd_target();
  }
  EXPECT_EQ(index, cases);
}

TEST(RecordedPicks, AreThoseOfThisBuild) {
  expect_record(NEXTOK_TEST_FOLDER "/recorded_picks.txt", 6000, [](std::uint32_t index) {
    const test::RandomCase input(1'000'000 + index, size_of(index));
    return picks_of(input, Sampler(input.settings), index);
  });
}

TEST(RecordedPicks, AreThoseOfThisBuildWithMoreSamplers) {
  expect_record(NEXTOK_TEST_FOLDER "/recorded_more_picks.txt", 3000, [](std::uint32_t index) {
    const test::MoreCase input(2'000'000 + index, size_of(index));
    return picks_of(input, input.sampler(), index);
  });
}

#ifdef __aarch64__
// Or else the tests on Arm could pass on the scalar kernels alone.
TEST(RecordedPicks, NeonIsAmongTheKernelsOnArm) {
  EXPECT_EQ(sampling::supported_kernels().front().name, "neon");
}
#endif

}  // namespace
}  // namespace nextok::recorded_picks_test
