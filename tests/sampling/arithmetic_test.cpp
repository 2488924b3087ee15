#include "sampling/arithmetic.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <vector>

#include "sampling/draw/philox.h"
#include "sampling/row/rank.h"
#include "sampling/simd/kernels.h"
#include "support/random.h"

namespace nextok::sampling {
namespace {

TEST(Philox, GivesTheKnownAnswersOfRandom123) {
  EXPECT_EQ(philox({0, 0, 0, 0}, 0), (PhiloxWords{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({~0U, ~0U, ~0U, ~0U}, ~0ULL),
            (PhiloxWords{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ((RandomStreams{.seed = 42, .position = 7}).uniform(Stream::cdf).value(),
            0.3583605106473168);
}

TEST(Philox, TheExtremeNumbersStayInsideTheTotal) {
  EXPECT_EQ(Uniform(0).value(), 0x1p-53);
  EXPECT_EQ(Uniform(~0ULL).value(), 1 - 0x1p-53);
  EXPECT_EQ(Uniform(0).share_of(1ULL << 44U), 0U);
  EXPECT_EQ(Uniform(~0ULL).share_of(~0ULL), ~0ULL - 2048);
}

TEST(Arithmetic, WeightsFollowExp) {
  EXPECT_EQ(weight_of(0), 1ULL << 44U);
  EXPECT_EQ(weight_of(kLowestExponent), 0U);
  for (std::uint32_t ordinal = ordinal_of(kLowestExponent); ordinal < ordinal_of(0);
       ordinal += 1009) {
    const float x = score_at(ordinal);
    const double exact = std::exp(double{x}) * 0x1p44;
    ASSERT_NEAR(static_cast<double>(weight_of(x)), exact, exact * 3e-7 + 1) << x;
    ASSERT_LE(weight_of(x), 1ULL << 44U) << x;
  }
}

TEST(Arithmetic, LnFollowsLog) {
  EXPECT_EQ(ln(1), 0);
  test::Random random(1);
  std::vector<double> inputs = {0x1p-1074, 1e-310, 0x1p-53, 1 - 0x1p-53, 0.5, 1.7e308};
  for (int i = 0; i < 100'000; ++i) {
    inputs.push_back(std::ldexp(random.uniform(), static_cast<int>(random.below(70)) - 60));
  }
  for (const double x : inputs) {
    ASSERT_NEAR(ln(x), std::log(x), 1e-15 * std::abs(std::log(x))) << x;
  }
}

// Stored seeds depend on these bits. A change of either digest is a break of compatibility.
TEST(Arithmetic, ItsBitsAreFrozen) {
  std::uint64_t weights = 0;
  std::uint64_t logs = 0;
  for (int i = 1; i <= 31 * 1024; ++i) {
    weights = weights * 31 + weight_of(static_cast<float>(i) / -1024);
    logs = logs * 31 + std::bit_cast<std::uint64_t>(ln(i / 4099.0));
  }
  EXPECT_EQ(weights, 16680502682536002226ULL);
  EXPECT_EQ(logs, 17941763511502357820ULL);
}

TEST(Arithmetic, EveryKernelWeighsAsTheDefinitionDoes) {
  test::Random random(2);
  std::vector<float> scores(kChunk);
  std::vector<std::uint64_t> sums(kChunk);
  for (int round = 0; round < 100; ++round) {
    const auto temperature = random.one_of<float>({1, 0.7F, 1.3F});
    std::ranges::generate(scores, [&] { return static_cast<float>(3 - 40 * random.uniform()); });
    for (const Kernels& kernels : supported_kernels()) {
      kernels.running_sums(scores.data(), kChunk, 3, temperature, 0, sums.data());
      for (std::size_t i = 0; i < kChunk; ++i) {
        ASSERT_EQ(sums[i] - (i == 0 ? 0 : sums[i - 1]),
                  weight_of(exponent_of(scores[i], 3, temperature)))
            << kernels.name;
      }
    }
  }
}

TEST(Arithmetic, TheRoughExponentialStaysWithinItsStatedBounds) {
  for (const Kernels& kernels : supported_kernels()) {
    for (int step = 0; step < 45'000; ++step) {
      const std::vector<float> scores(kBlock, static_cast<float>(step) / -1000);
      const double ratio =
          kernels.rough_mass(scores.data(), kBlock, 0, 1) / (kBlock * std::exp2(double{scores[0]}));
      ASSERT_GT(ratio, 1 - 2e-5) << kernels.name << " at " << scores[0];
      ASSERT_LT(ratio, kRoughMassExcess) << kernels.name << " at " << scores[0];
    }
  }
}

// Equal scores are the worst case, since their errors cannot cancel.
TEST(Arithmetic, TheMassThatSplitSumsIsWithinItsSlackOfTheWeights) {
  std::vector<float> high(kChunk + kMaxLanes);
  for (const Kernels& kernels : supported_kernels()) {
    for (int step = 1; step < 3000; ++step) {
      const float temperature = step % 2 == 0 ? 1 : 0.3F + static_cast<float>(step % 17) / 10;
      const float low = 5 - static_cast<float>(step) / 97 * temperature;
      std::vector<float> scores(kChunk, low);
      scores[static_cast<std::size_t>(step) % kChunk] = 5;
      const Split split =
          kernels.split(scores.data(), kChunk, 5, 5, kLog2E / temperature, high.data());
      ASSERT_EQ(split.high_count, 1) << kernels.name;
      ASSERT_EQ(high[0], 5) << kernels.name;
      const auto weight = static_cast<double>(weight_of(exponent_of(low, 5, temperature)));
      ASSERT_NEAR(split.low_mass * kWeightOfBest / (kChunk - 1), weight, weight * kSplitSlack + 1)
          << kernels.name << " at " << low;
    }
  }
}

TEST(Arithmetic, EveryFloat16WidensExactly) {
  std::vector<std::uint16_t> all(1U << 16U);
  std::iota(all.begin(), all.end(), 0);
  std::vector<float> wide(all.size());
  for (const Kernels& kernels : supported_kernels()) {
    kernels.widen(all.data(), LogitType::f16, all.size(), wide.data());
    for (const std::uint16_t bits : all) {
      const int exponent = (bits >> 10U) & 31;
      const int mantissa = bits & 1023;
      if (exponent == 31 && mantissa != 0) {
        ASSERT_TRUE(std::isnan(wide[bits]) && std::isnan(widen(Float16{bits})));
        continue;
      }
      const double finite =
          exponent == 0 ? std::ldexp(mantissa, -24) : std::ldexp(1024 + mantissa, exponent - 25);
      const double expected =
          (exponent == 31 ? double{kInfinity} : finite) * (bits < 0x8000 ? 1 : -1);
      ASSERT_EQ(wide[bits], expected) << kernels.name << " for " << bits;
      ASSERT_EQ(widen(Float16{bits}), expected) << bits;
    }
  }
}

}  // namespace
}  // namespace nextok::sampling
