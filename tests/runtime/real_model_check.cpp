#include <gtest/gtest.h>

#include "runtime/evaluate.h"
#include "runtime/real_model.h"

namespace nextok::test {
namespace {

class RealModel : public testing::TestWithParam<std::string> {};

TEST_P(RealModel, LogitsDoNotDependOnTheRoute) {
  expect_exact(real_gguf(), GetParam(), prose(300));
}

INSTANTIATE_TEST_SUITE_P(Native, RealModel,
                         testing::Values("f32", "f16", "bf16", "affine8", "affine4"),
                         [](const auto& entry) { return entry.param; });

}  // namespace
}  // namespace nextok::test
