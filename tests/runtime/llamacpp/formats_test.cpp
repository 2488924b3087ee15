// The descriptions of the weight formats, against ggml's own code.

#include <ggml.h>
#include <gtest/gtest.h>

#include <cmath>

#include "gguf/quantize.h"
#include "runtime/arithmetic/random_matrix.h"
#include "runtime/native/reference.h"

namespace nextok::runtime::native {
namespace {

TEST(Formats, HaveGgmlsNamesAndSizes) {
  for (const Format& format : kFormats) {
    const auto type = static_cast<ggml_type>(format.ggml_type);
    EXPECT_EQ(format.name, ggml_type_name(type));
    EXPECT_EQ(format.columns, ggml_blck_size(type)) << format.name;
    EXPECT_EQ(format.bytes, ggml_type_size(type)) << format.name;
  }
}

TEST(Formats, EachOfGgmlsTypesIsKnown) {
  for (std::uint32_t code = 0; code < GGML_TYPE_COUNT; ++code) {
    const auto type = static_cast<ggml_type>(code);
    const gguf::Blocks* blocks = gguf::find_blocks(gguf::TensorType{code});
    ASSERT_EQ(blocks != nullptr, ggml_blck_size(type) != 0) << code;
    if (blocks != nullptr) {
      EXPECT_EQ(blocks->name, ggml_type_name(type));
      EXPECT_EQ(blocks->weights, ggml_blck_size(type)) << code;
      EXPECT_EQ(blocks->bytes, ggml_type_size(type)) << code;
    }
  }
}

// An import must keep its bytes. The rows go from subnormal weights up, and some have ties.
TEST(Formats, QuantizeAsGgmlDoes) {
  constexpr std::size_t kColumns = 4096;
  test::Random random(2);
  for (int exponent = -150; exponent <= 8; ++exponent) {
    std::vector<float> row(kColumns);
    for (std::size_t at = 0; at < kColumns; ++at) {
      const float half = at % 32 == 0 ? 127 : static_cast<float>(random.below(509)) / 2 - 127;
      row[at] = std::ldexp(at < kColumns / 2 ? random.bell() : half, exponent);
    }
    for (const ggml_type type : {GGML_TYPE_F16, GGML_TYPE_Q8_0}) {
      std::vector<std::byte> theirs(ggml_row_size(type, kColumns));
      ggml_quantize_chunk(type, row.data(), theirs.data(), 0, 1, kColumns, nullptr);
      ASSERT_TRUE(gguf::quantize(row, static_cast<gguf::TensorType>(type)) == theirs)
          << ggml_type_name(type) << " at 2^" << exponent;
    }
  }
}

TEST(Formats, DequantizeAsGgmlDoes) {
  constexpr std::size_t kColumns = std::size_t{256} * 200;
  test::Random random(1);
  for (const Format& format : kFormats) {
    if (format.encoding == Encoding::f32) {
      continue;  // ggml has nothing to convert.
    }
    const test::RandomMatrix weights(format, 2, kColumns, random);
    std::vector<float> ours(kColumns);
    std::vector<float> theirs(kColumns);
    reference::dequantize(weights.matrix(), 1, ours);
    ggml_get_type_traits(static_cast<ggml_type>(format.ggml_type))
        ->to_float(weights.matrix().row(1), theirs.data(), kColumns);
    EXPECT_EQ(ours, theirs) << format.name;
  }
}

}  // namespace
}  // namespace nextok::runtime::native
