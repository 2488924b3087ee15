// The kernels of activations and of delta nets on every target, and the routing of experts.

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numbers>

#include "runtime/native/elementary.h"
#include "runtime/native/layers/experts.h"
#include "runtime/native/reference.h"
#include "support/random.h"

namespace nextok::runtime::native::layer_kernels_test {
namespace {

// An odd number of them, so that a kernel's last vector is not full.
std::vector<float> whole_range() {
  std::vector<float> inputs = {0, 1e30F, -1e30F, 1e-30F};
  while (inputs.size() < 2047) {
    inputs.push_back((static_cast<float>(inputs.size()) - 1000) / 7);
  }
  return inputs;
}

void expect_activation(Activation activation, float (*scalar)(float), double tolerance,
                       const std::function<double(double)>& exact) {
  const std::vector<float> inputs = whole_range();
  for (const Kernels& kernels : supported_kernels()) {
    std::vector<float> gates = inputs;
    kernels.gate(activation, gates, std::vector<float>(gates.size(), 2).data());
    for (std::size_t at = 0; at < gates.size(); ++at) {
      const double expected = 2 * exact(inputs[at]);
      ASSERT_NEAR(gates[at], expected, tolerance * std::abs(expected) + 1e-30) << inputs[at];
      ASSERT_EQ(gates[at], 2 * scalar(inputs[at])) << kernels.name;
    }
  }
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

TEST(Kernels, ActivationsAreRightOverTheWholeRange) {
  expect_activation(Activation::sigmoid, sigmoid, 1e-6, logistic);
  expect_activation(Activation::silu, silu, 1e-6, [](double x) { return x * logistic(x); });
  expect_activation(Activation::gelu, gelu, 2e-5, [](double x) {
    return x * logistic(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  });
}

TEST(Kernels, TheLogitCapIsATanhAndKeepsBrokenLogitsBroken) {
  const std::vector<float> inputs = whole_range();
  for (const Kernels& kernels : supported_kernels()) {
    std::vector<float> row = inputs;
    row.push_back(NAN);
    kernels.soft_cap(row, 30);
    for (std::size_t at = 0; at < inputs.size(); ++at) {
      ASSERT_NEAR(row[at], 30 * std::tanh(inputs[at] / 30.0), 1e-5) << inputs[at];
      ASSERT_EQ(row[at], soft_cap(inputs[at], 30)) << kernels.name;
    }
    EXPECT_TRUE(std::isnan(row.back()));
  }
}

TEST(Kernels, SoftplusIsRightOverTheWholeRange) {
  for (const float x : whole_range()) {
    const double expected = x > 50 ? x : std::log1p(std::exp(double{x}));
    ASSERT_NEAR(softplus(x), expected, 1e-6 * expected + 1e-15) << x;
  }
}

TEST(Kernels, TheDeltaRuleGivesTheBitsOfTheReference) {
  constexpr std::size_t kKeys = 21;
  constexpr std::size_t kValues = 3 * kDeltaTile;
  constexpr std::size_t kStride = 2 * kKeys + kValues + 2;
  constexpr std::size_t kTokens = 5;
  test::Random random(1);
  std::vector<float> rows(kTokens * kStride);
  std::vector<float> start(kKeys * kValues);
  std::ranges::generate(rows, [&] { return 0.3F * random.bell(); });
  std::ranges::generate(start, [&] { return random.bell(); });
  const auto result_of = [&](void (*update)(const DeltaWork&), bool in_place) {
    std::vector<float> result = in_place ? start : std::vector<float>(start.size());
    result.resize(start.size() + kTokens * kValues);
    update({.from = in_place ? result.data() : start.data(),
            .to = result.data(),
            .key_size = kKeys,
            .value_size = kValues,
            .tokens = kTokens,
            .queries = rows.data(),
            .keys = &rows[kKeys],
            .values = &rows[2 * kKeys],
            .betas = &rows[kStride - 2],
            .decays = &rows[kStride - 1],
            .stride = kStride,
            .outputs = &result[start.size()],
            .output_stride = kValues});
    return result;
  };
  const std::vector<float> expected = result_of(reference::delta_rule, false);
  for (const Kernels& kernels : supported_kernels()) {
    EXPECT_EQ(result_of(kernels.delta_rule, false), expected) << kernels.name;
    EXPECT_EQ(result_of(kernels.delta_rule, true), expected) << kernels.name;
  }
}

TEST(Routing, TakesTheHighestScoresAndGivesATieToTheLowerExpert) {
  const std::array<float, 6> scores = {1, 2, -5, 3, 2, 2};
  std::array<Route, 3> routes;
  route(scores, true, routes);
  EXPECT_EQ((std::array{routes[0].expert, routes[1].expert, routes[2].expert}),
            (std::array<std::size_t, 3>{3, 1, 4}));
  const double e = std::numbers::e;
  EXPECT_NEAR(routes[0].weight, e / (e + 2), 1e-6);
  EXPECT_NEAR(routes[2].weight, 1 / (e + 2), 1e-6);
  route(scores, false, routes);
  EXPECT_NEAR(routes[2].weight, 1 / (e + 3 + 1 / e + std::exp(-7.0)), 1e-6);
}

}  // namespace
}  // namespace nextok::runtime::native::layer_kernels_test
