// Every kernel that this CPU can run, against arithmetic in doubles.

#include <ggml.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "runtime/native/activations.h"
#include "runtime/native/linear.h"
#include "runtime/native/weights.h"
#include "support/random.h"

namespace nextok::runtime::native {
namespace {

constexpr std::size_t kOutputs = 39;
constexpr std::size_t kInputs = 19;

struct Problem {
  Problem(Encoding encoding, ggml_type type, std::size_t columns) : inputs(columns) {
    test::Random random(columns);
    std::vector<float> values(kOutputs * columns);
    std::ranges::generate(values, [&] { return random.bell(); });
    const auto width = static_cast<std::int64_t>(columns);
    stored.resize(kOutputs * ggml_row_size(type, width));
    ggml_quantize_chunk(type, values.data(), stored.data(), 0, kOutputs, width, nullptr);
    weights = {stored.data(), encoding, kOutputs, columns, ggml_row_size(type, width)};
    inputs.reserve(kInputs);
    for (std::size_t row = 0; row < kInputs; ++row) {
      std::ranges::generate(inputs[row], [&] { return random.bell(); });
    }
  }

  std::vector<float> multiply(const Kernels& kernels, std::size_t first, std::size_t rows) {
    std::vector<float> out(rows * kOutputs);
    Linear linear(kernels);
    linear.begin(rows, {{&weights, out.data(), kOutputs}});
    for (std::size_t row = 0; row < rows; ++row) {
      linear.set_row(row, inputs[first + row].data());
    }
    ThreadPool pool(1);
    linear.run(pool);
    return out;
  }

  double exact(std::size_t input, std::size_t output) {
    std::vector<float> row(weights.columns);
    widen_row(weights, output, row);
    double sum = 0;
    for (std::size_t column = 0; column < row.size(); ++column) {
      sum += double{row[column]} * inputs[input][column];
    }
    return sum;
  }

  std::vector<std::byte> stored;
  Matrix weights;
  Activations inputs;
};

void expect_right_in_any_tile(const Kernels& kernels, Problem problem, double tolerance) {
  const std::vector<float> all = problem.multiply(kernels, 0, kInputs);
  tolerance *= std::sqrt(static_cast<double>(problem.weights.columns));
  for (std::size_t at = 0; at < all.size(); ++at) {
    ASSERT_NEAR(all[at], problem.exact(at / kOutputs, at % kOutputs), tolerance);
  }
  for (std::size_t rows = 1; rows < kInputs; ++rows) {
    const std::vector<float> last(all.data() + (kInputs - rows) * kOutputs,
                                  all.data() + all.size());
    ASSERT_EQ(problem.multiply(kernels, kInputs - rows, rows), last) << rows << " rows";
  }
}

class EachTarget : public testing::TestWithParam<std::size_t> {
 protected:
  const Kernels& kernels_ = supported_kernels()[GetParam()];
};

TEST_P(EachTarget, ProductsAreRightAndTheSameInAnyTile) {
  for (const std::size_t columns : {1U, 31U, 32U, 75U, 576U, 4128U}) {
    SCOPED_TRACE(columns);
    expect_right_in_any_tile(kernels_, {Encoding::f32, GGML_TYPE_F32, columns}, 1e-5);
    expect_right_in_any_tile(kernels_, {Encoding::f16, GGML_TYPE_F16, columns}, 1e-5);
    expect_right_in_any_tile(kernels_, {Encoding::bf16, GGML_TYPE_BF16, columns}, 1e-5);
    if (columns % kBlock == 0) {
      expect_right_in_any_tile(kernels_, {Encoding::q8_0, GGML_TYPE_Q8_0, columns}, 2e-4);
    }
  }
}

TEST_P(EachTarget, TheLargestCodesDoNotOverflow) {
  Problem problem(Encoding::q8_0, GGML_TYPE_Q8_0, kBlock);
  auto& block = *reinterpret_cast<Q8Block*>(problem.stored.data());
  block.scale = {0x3C00};
  block.codes.fill(-128);
  std::ranges::fill(problem.inputs[0], -3.0F);
  EXPECT_FLOAT_EQ(problem.multiply(kernels_, 0, 1)[0], 32 * 128 * 3);
}

TEST_P(EachTarget, QuantisingKeepsZeroAndDoesNotHideNaN) {
  Problem problem(Encoding::q8_0, GGML_TYPE_Q8_0, 2 * kBlock);
  std::ranges::fill(problem.inputs[0], 0.0F);
  problem.inputs[1][40] = std::numeric_limits<float>::quiet_NaN();
  problem.inputs[2][3] = -std::numeric_limits<float>::infinity();
  const std::vector<float> out = problem.multiply(kernels_, 0, 4);
  EXPECT_EQ(out[0], 0);
  EXPECT_TRUE(std::isnan(out[kOutputs]));
  EXPECT_TRUE(std::isnan(out[2 * kOutputs]));
  EXPECT_NEAR(out[3 * kOutputs], problem.exact(3, 0), 1e-2);
}

TEST_P(EachTarget, SwigluIsRightOverTheWholeRange) {
  std::vector<float> inputs = {0, 1e30F, -1e30F, 1e-30F};
  while (inputs.size() < 64 * kBlock) {
    inputs.push_back((static_cast<float>(inputs.size()) - 1000) / 7);
  }
  std::vector<float> gate = inputs;
  kernels_.swiglu(gate.data(), std::vector<float>(gate.size(), 2).data(), gate.size() / kBlock);
  for (std::size_t at = 0; at < gate.size(); ++at) {
    const double expected = 2.0 * inputs[at] / (1 + std::exp(-double{inputs[at]}));
    ASSERT_NEAR(gate[at], expected, 1e-6 * std::abs(expected) + 1e-30) << inputs[at];
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, EachTarget,
                         testing::Range(std::size_t{0}, supported_kernels().size()),
                         [](const auto& entry) {
                           return std::string(supported_kernels()[entry.param].name);
                         });

}  // namespace
}  // namespace nextok::runtime::native
