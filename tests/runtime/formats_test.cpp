// The descriptions of the weight formats, against ggml's own code.

#include <ggml.h>
#include <gtest/gtest.h>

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
