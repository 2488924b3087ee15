// Rows and settings built to sit on an edge, where random cases seldom land: a bound that is a
// little too tight, or a comparison that is off by one, shows here.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "nextok/sampling/sampler.h"
#include "sampling/picker.h"
#include "sampling/reference.h"
#include "sampling/simd/kernels.h"

namespace nextok::sampling {
namespace {

// `head` at the start, and `tail` for every other token.
std::vector<float> row_of(std::vector<float> head, float tail, std::size_t size) {
  head.resize(size, tail);
  return head;
}

void expect_reference(const std::vector<float>& row, SamplingSettings settings,
                      std::uint32_t draws = 0) {
  settings.seed = 11;
  const Chain chain(settings);
  const auto survivors = reference::survivors(chain, row, {}, {}, {});
  Pick pick = {.chain = &chain, .logits = row};
  for (const Kernels& kernels : supported_kernels()) {
    ASSERT_EQ(list_weights(kernels, pick).size(), survivors.size())
        << kernels.name << " at top_p " << settings.top_p << " with a tail of " << row.back();
  }
  for (std::uint32_t position = 0; position < draws; ++position) {
    pick.rng = {.seed = chain.seed, .position = position};
    ASSERT_EQ(pick_token(active_kernels(), pick), reference::draw(chain, survivors, pick.rng))
        << "position " << position << " at top_p " << settings.top_p;
  }
}

// The rough exponential is exact at whole powers of 2 and highest between them, and a block that is
// not read is judged as if it were full of its best score. Equal tails reach all of those limits.
TEST(Edges, TopPAHairFromARunningSumWhateverTheTail) {
  constexpr std::size_t kSize = 16 * kBlock;
  for (int step = 0; step < 14 * 16 && !HasFailure(); ++step) {
    const auto tail = static_cast<float>(-(8 + step / 16.0) * std::numbers::ln2);
    const double total =
        2 + (kSize - 2) * static_cast<double>(weight_of(tail)) / double{kWeightOfBest};
    for (const double hair : {-1e-12, 1e-12}) {
      expect_reference(row_of({0, 0}, tail, kSize), {.temperature = 1, .top_p = 1 / total + hair});
    }
  }
}

TEST(Edges, TopPExactlyAtARunningSumKeepsNoMore) {
  for (const std::size_t equals : {4U, 32U, 1024U}) {
    for (const std::int64_t top_k : {0, 2000}) {
      const Chain chain({.temperature = 1, .top_k = top_k, .top_p = 0.5});
      const auto row = row_of(std::vector<float>(equals), kNoCandidate, 4000);
      EXPECT_EQ(list_weights(active_kernels(), {.chain = &chain, .logits = row}).size(),
                equals / 2);
    }
  }
}

// The last token of such a nucleus weighs far more than the nucleus lacks without it.
TEST(Edges, ANucleusThatEndsJustPastTheTokensWeighedExactly) {
  for (const std::size_t head : {16U, 48U, 96U}) {
    std::vector<float> row = row_of({0}, -1, head + 2);
    const double share = (1 + static_cast<double>(head - 1) / std::numbers::e) /
                         (1 + static_cast<double>(head + 1) / std::numbers::e);
    for (const double temperature : {0.8, 1.0, 3.0}) {
      expect_reference(row, {.temperature = temperature, .top_p = share + 1e-4}, 300);
    }
  }
}

TEST(Edges, ALongNucleusDrawnHotterOrCutShortByMinP) {
  const std::vector<float> row = row_of(row_of({0, -1}, -5, 20), -8, 1000);
  expect_reference(row, {.temperature = 1.3, .top_p = 0.95}, 300);
  expect_reference(row, {.temperature = 1, .top_p = 0.95, .min_p = 1e-3}, 300);
}

TEST(Edges, MinPKeepsTheLastFloatThatReachesIt) {
  for (const double min_p : {0.5, 0.3, 0.1, 0.05, 0.01, 1e-3}) {
    const auto nearest = static_cast<float>(std::log(min_p));
    const std::vector<float> row = {0, std::nextafter(nearest, 0.0F), nearest,
                                    std::nextafter(nearest, kNoCandidate)};
    const Chain chain({.temperature = 1, .min_p = min_p});
    EXPECT_EQ(list_weights(active_kernels(), {.chain = &chain, .logits = row}).size(),
              double{nearest} >= std::log(min_p) ? 3U : 2U)
        << min_p;
  }
}

TEST(Edges, GumbelNoiseLiftsTokensFromFarBelow) {
  const std::vector<float> row = row_of({0}, -10.5F, 40'000);
  expect_reference(row, {.temperature = 1, .draw = Draw::gumbel}, 12);
  expect_reference(row, {.temperature = 1, .top_k = 39'000, .draw = Draw::gumbel}, 12);
}

TEST(Edges, GumbelRacesThatAreWonNarrowly) {
  for (const std::int64_t top_k : {0, 250}) {
    expect_reference(std::vector<float>(300),
                     {.temperature = 1, .top_k = top_k, .draw = Draw::gumbel}, 500);
  }
}

TEST(Edges, EachPenaltyCanLiftATokenOutOfABlockThatWouldNotBeRead) {
  const std::vector<float> row = row_of({-1}, -50, 40 * kBlock);
  const std::vector<Token> prompt = {4000};
  for (SamplingSettings settings :
       {SamplingSettings{.repetition_penalty = 0.01}, SamplingSettings{.presence_penalty = -60},
        SamplingSettings{.frequency_penalty = -60}}) {
    settings.penalize_prompt = true;
    const History history(settings, prompt);
    EXPECT_EQ(Sampler(settings).pick(row, {.history = &history}), prompt.front());
  }
}

TEST(Edges, TopKAroundTheSizeOfTheRow) {
  for (const std::int64_t top_k : {299, 300, 301}) {
    expect_reference(row_of({1}, 0, 300), {.temperature = 1, .top_k = top_k}, 50);
  }
}

}  // namespace
}  // namespace nextok::sampling
