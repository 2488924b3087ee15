#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "nextok/sampling.h"
#include "sampling/random_case.h"
#include "support/misfit.h"

namespace nextok {
namespace {

using test::misfit;

constexpr std::uint32_t kDraws = 40'000;

// The chain in doubles, for a row that is sorted best first.
std::vector<double> probabilities(const std::vector<float>& row, const SamplingSettings& settings) {
  const auto softmax = [&](std::size_t kept, double temperature) {
    std::vector<double> shares(row.size());
    for (std::size_t i = 0; i < kept; ++i) {
      shares[i] = std::exp((row[i] - row[0]) / temperature);
    }
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    std::ranges::transform(shares, shares.begin(), [&](double share) { return share / total; });
    return shares;
  };
  const std::size_t top_k =
      settings.top_k > 0 ? static_cast<std::size_t>(settings.top_k) : row.size();
  const std::vector<double> plain = softmax(top_k, 1);
  std::size_t kept = 0;
  for (double sum = 0;
       kept < top_k && sum < settings.top_p && plain[kept] >= settings.min_p * plain[0]; ++kept) {
    sum += plain[kept];
  }
  return softmax(kept, settings.temperature);
}

std::vector<float> sorted_row() {
  test::Random random(9);
  return test::random_row(random, test::Shape::descending, 1000);
}

std::vector<double> count_picks(const std::vector<float>& row, const SamplingSettings& settings) {
  const Sampler sampler(settings);
  std::vector<double> counts(row.size());
  for (std::uint32_t position = 0; position < kDraws; ++position) {
    ++counts[static_cast<std::size_t>(sampler.pick(row, {.position = position}))];
  }
  return counts;
}

TEST(Distribution, BothDrawsFitTheChain) {
  const std::vector<float> row = sorted_row();
  for (SamplingSettings settings : std::vector<SamplingSettings>{
           {.temperature = 1},
           {.temperature = 0.8, .top_k = 40, .top_p = 0.95, .min_p = 0.05},
           {.temperature = 1.5, .top_p = 0.95},
           {.temperature = 2, .min_p = 0.01}}) {
    for (const Draw draw : {Draw::cdf, Draw::gumbel}) {
      settings.draw = draw;
      settings.seed = 17;
      EXPECT_LT(std::abs(misfit(count_picks(row, settings), probabilities(row, settings))), 4)
          << to_string(draw) << " at temperature " << settings.temperature;
    }
  }
}

TEST(Distribution, NeighbouringSeedsAreIndependent) {
  const std::vector<float> row = sorted_row();
  SamplingSettings settings = {.temperature = 1, .top_k = 30};
  std::vector<double> counts(row.size());
  for (std::uint64_t seed = 0; seed < kDraws; ++seed) {
    settings.seed = seed;
    ++counts[static_cast<std::size_t>(Sampler(settings).pick(row, {.position = 0}))];
  }
  EXPECT_LT(std::abs(misfit(counts, probabilities(row, settings))), 4);
}

TEST(Distribution, TheStatisticNoticesATemperatureThatIsOffByAFewPercent) {
  const std::vector<float> row = sorted_row();
  EXPECT_GT(misfit(count_picks(row, {.temperature = 1.06, .seed = 17}),
                   probabilities(row, {.temperature = 1})),
            4);
}

}  // namespace
}  // namespace nextok
