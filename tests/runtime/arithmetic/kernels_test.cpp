// Every kernel that this CPU can run, against the scalar reference; and that against doubles.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "runtime/arithmetic/random_matrix.h"
#include "runtime/native/activations.h"
#include "runtime/native/linear.h"
#include "runtime/native/reference.h"

namespace nextok::runtime::native {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

struct Problem {
  Problem(const Format& format, std::size_t outputs, std::size_t columns, std::size_t rows)
      : random(columns), weights(format, outputs, columns, random) {
    inputs.reshape(rows, columns);
    for (std::size_t row = 0; row < rows; ++row) {
      std::ranges::generate(inputs[row], [&] { return random.bell(); });
    }
  }

  std::vector<float> multiply(const Kernels& kernels, std::size_t rows) {
    const std::size_t outputs = weights.matrix().rows;
    std::vector<float> out(rows * outputs, kNaN);
    Linear linear(kernels);
    linear.begin(rows, std::array{Product{&weights.matrix(), out.data(), outputs}});
    for (std::size_t row = 0; row < rows; ++row) {
      linear.set_row(row, inputs[row].data());
    }
    ThreadPool pool(1);
    linear.run(pool);
    return out;
  }

  std::vector<float> by_reference(std::size_t rows) {
    std::vector<float> out;
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t output = 0; output < weights.matrix().rows; ++output) {
        out.push_back(reference::dot(weights.matrix(), output, inputs[row]));
      }
    }
    return out;
  }

  // Each count of rows may take another kernel.
  void expect_the_reference(std::initializer_list<std::size_t> counts) {
    const std::vector<float> expected = by_reference(std::max(counts));
    for (const Kernels& kernels : supported_kernels()) {
      for (const std::size_t rows : counts) {
        const std::vector<float> actual = multiply(kernels, rows);
        for (std::size_t at = 0; at < actual.size(); ++at) {
          ASSERT_TRUE(std::bit_cast<std::uint32_t>(actual[at]) ==
                          std::bit_cast<std::uint32_t>(expected[at]) ||
                      (std::isnan(actual[at]) && std::isnan(expected[at])))
              << actual[at] << " is not " << expected[at] << " at " << at << " of " << rows
              << " rows, on " << kernels.name << " " << kernels.extension;
        }
      }
    }
  }

  test::Random random;
  test::RandomMatrix weights;
  Activations inputs;
};

class EachFormat : public testing::TestWithParam<std::size_t> {
 protected:
  const Format& format_ = kFormats[GetParam()];
};

TEST_P(EachFormat, TheReferenceIsCloseToExactArithmetic) {
  constexpr std::size_t kColumns = 4096;
  Problem problem(format_, 8, kColumns, 1);
  const std::vector<float> products = problem.by_reference(1);
  const double of_quantized = format_.encoding == Encoding::narrow ? 4e-2 : 2e-4;
  std::vector<float> row(kColumns);
  for (std::size_t output = 0; output < products.size(); ++output) {
    reference::dequantize(problem.weights.matrix(), output, row);
    double exact = 0;
    double squares = 0;
    for (std::size_t column = 0; column < kColumns; ++column) {
      exact += double{row[column]} * problem.inputs[0][column];
      squares += double{row[column]} * row[column];
    }
    EXPECT_NEAR(products[output], exact,
                (format_.is_quantized() ? of_quantized : 1e-5) * std::sqrt(squares));
  }
}

TEST_P(EachFormat, KernelsGiveTheReferencesBitsForAnyShape) {
  // These end inside a panel, and inside a stretch of 256 columns where the format allows it.
  const std::size_t columns = format_.columns == kSuperBlock ? 512 : 288 + 11 / format_.columns;
  Problem(format_, 19, columns, 17).expect_the_reference({1, 2, 3, 4, 5, 6, 7, 8, 13, 17});
  Problem(format_, 2, format_.columns, kTileRows + 3).expect_the_reference({1, kTileRows + 3});
}

TEST_P(EachFormat, TheLargestCodesDoNotOverflow) {
  for (const int fill : {0xFF, 0x80, 0x7F, 0x00}) {
    Problem problem(format_, 2, 256, 7);
    if (format_.is_quantized()) {
      std::ranges::fill(problem.weights.bytes(), static_cast<std::byte>(fill));
      for (std::size_t block = 0; block < problem.weights.bytes().size(); block += format_.bytes) {
        problem.weights.put(block + format_.d_at, Float16{0x3C00});
        problem.weights.put(block + format_.dmin_at.value_or(format_.d_at), Float16{0x3C00});
      }
    }
    for (std::size_t row = 0; row < 7; ++row) {
      std::ranges::fill(problem.inputs[row], row % 2 == 0 ? -3.0F : 3.0F);
    }
    problem.expect_the_reference({1, 7});
  }
}

TEST_P(EachFormat, ZeroStaysZeroAndNothingHidesNaN) {
  Problem problem(format_, 2, 256, 4);
  std::ranges::fill(problem.inputs[0], 0.0F);
  problem.inputs[1][40] = kNaN;
  problem.inputs[2][3] = -std::numeric_limits<float>::infinity();
  // Two of these are NaN in each format, wherever it keeps the first number of the second row.
  for (const std::size_t half : {0U, format_.encoding == Encoding::f32 ? 2U : 0U}) {
    problem.weights.put(problem.weights.matrix().row_bytes() + format_.d_at + half,
                        Float16{0x7FFF});
  }
  const std::vector<float> out = problem.by_reference(4);
  EXPECT_EQ(out[0], 0);
  EXPECT_TRUE(std::isnan(out[2]));
  EXPECT_FALSE(std::isfinite(out[4]));
  EXPECT_TRUE(std::isfinite(out[6]));
  EXPECT_TRUE(std::isnan(out[7]));
  problem.expect_the_reference({4});
}

INSTANTIATE_TEST_SUITE_P(Kernels, EachFormat, testing::Range(std::size_t{0}, kFormats.size()),
                         [](const auto& entry) { return std::string(kFormats[entry.param].name); });

#ifdef __aarch64__
// Or else the tests on Arm could pass without the vector kernels.
TEST(Kernels, NeonIsAmongThemOnArm) { EXPECT_EQ(supported_kernels().front().name, "neon"); }
#endif

}  // namespace
}  // namespace nextok::runtime::native
