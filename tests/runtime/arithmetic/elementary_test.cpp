// The functions that stand in for the C library's, against it.

#include "runtime/native/elementary.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "base/exact_math.h"
#include "runtime/arithmetic/random_matrix.h"
#include "runtime/native/activations.h"
#include "runtime/native/linear.h"

namespace nextok::runtime::native::elementary_test {
namespace {

struct Fused {
  float a;
  float b;
  float c;
};

// In the first half, the sum in doubles falls halfway between two floats and the exact one does
// not, so rounding twice is wrong for every other case.
std::vector<Fused> hard_cases() {
  test::Random random(1);
  std::vector<Fused> cases;
  while (cases.size() < 2000) {
    const float sign = random.one_in(2) ? 1 : -1;
    const float nudge = static_cast<float>(1 + random.below(200)) * 0x1p-23F;
    const float size = random.one_in(4) ? 0x1p-126F : 1;
    const float c = sign * (1 + static_cast<float>(random.below(1 << 23)) * 0x1p-23F) * size;
    cases.push_back(
        {(1 + nudge) * size, (random.one_in(2) ? 0x1p-24F : -0x1p-24F) * (1 - nudge), c});
  }
  while (cases.size() < 4000) {
    cases.push_back({random.bell(), random.bell(),
                     std::ldexp(random.bell(), static_cast<int>(random.below(80)) - 40)});
  }
  return cases;
}

TEST(Elementary, FusedMultiplyAddRoundsOnceOnEveryTarget) {
  std::size_t hard = 0;
  Activations input;
  input.reshape(1, kBlock);
  ThreadPool pool(1);
  for (const auto& [a, b, c] : hard_cases()) {
    const float expected = std::fma(a, b, c);
    hard += static_cast<float>(double{a} * b + c) != expected ? 1U : 0U;
    ASSERT_EQ(base::fma(a, b, c), expected);
    // Columns 0 and 16 go into one partial sum.
    std::array<float, kBlock> weights = {c};
    weights[16] = a;
    input[0][0] = 1;
    input[0][16] = b;
    const Matrix matrix = {reinterpret_cast<std::byte*>(weights.data()), &test::format_named("f32"),
                           1, kBlock};
    for (const Kernels& kernels : supported_kernels()) {
      float actual = 0;
      Linear linear(kernels);
      linear.begin(1, std::array{Product{&matrix, &actual, 1}});
      linear.set_row(0, input[0].data());
      linear.run(pool);
      ASSERT_EQ(actual, expected) << kernels.name;
    }
  }
  EXPECT_GT(hard, 500U);
}

TEST(Elementary, Exp2IsCloseDownToItsFloor) {
  for (int step = 0; step <= 6400; ++step) {
    const float x = static_cast<float>(-step) / 100;
    ASSERT_NEAR(base::exp2(x) / std::exp2(double{x}), 1, 3e-7) << x;
  }
  EXPECT_EQ(base::exp2(0), 1);
  EXPECT_EQ(base::exp2(-64.5F), 0);
  EXPECT_EQ(base::exp2(-std::numeric_limits<float>::infinity()), 0);
}

TEST(Elementary, PowersAreClose) {
  for (const float base : {1e-3F, 1.0F, 1e4F, 130000.0F, 5e6F, 1e30F}) {
    for (int step = 0; step <= 64; ++step) {
      const float exponent = static_cast<float>(step) / 64;
      ASSERT_NEAR(power(base, exponent) / std::pow(double{base}, double{exponent}), 1, 5e-14);
    }
  }
}

TEST(Elementary, CosineAndSineAreCloseAtAnyPosition) {
  test::Random random(2);
  for (int trial = 0; trial < 20000; ++trial) {
    const double angle = static_cast<float>(std::ldexp(random.uniform(), trial % 42 - 10));
    const auto [cos, sin] = cos_sin(angle);
    ASSERT_NEAR(cos, std::cos(angle), 5e-16) << angle;
    ASSERT_NEAR(sin, std::sin(angle), 5e-16) << angle;
  }
}

}  // namespace
}  // namespace nextok::runtime::native::elementary_test
