#include <gtest/gtest.h>

#include <cfenv>
#include <tuple>

#include "nextok/error.h"
#include "runtime/evaluate.h"
#include "runtime/tiny_gguf.h"
#include "support/expect_error.h"
#include "support/llama_cpp.h"

namespace nextok::test {
namespace {

std::vector<Token> some_tokens(std::size_t count) {
  return random_tokens(count, TinyGguf::kVocabulary, count);
}

class EachCache : public testing::TestWithParam<std::string> {};

TEST_P(EachCache, LogitsDoNotDependOnTheRoute) {
  expect_exact(TinyGguf("llama", "q8_0", 64).write(), GetParam(), some_tokens(700));
}

INSTANTIATE_TEST_SUITE_P(Native, EachCache,
                         testing::Values("f32", "f16", "bf16", "affine8", "affine4"),
                         [](const auto& entry) { return entry.param; });

class EachModel : public testing::TestWithParam<std::tuple<std::string, const char*>> {
 protected:
  TinyGguf model_{std::get<0>(GetParam()), std::get<1>(GetParam())};
};

TEST_P(EachModel, LogitsDoNotDependOnTheRoute) {
  expect_exact(model_.write(), "f16", some_tokens(150));
}

TEST_P(EachModel, AgreesWithLlamaCpp) {
  SKIP_WITHOUT_LLAMA_CPP();
  const auto& gguf = model_.write();
  const auto logits = [&](const char* name) {
    return evaluate(*runtime::load(gguf, {.threads = 1, .runtime = name, .kv = "f32"}),
                    some_tokens(40));
  };
  // llama.cpp rounds each input to the weights' type.
  const std::map<std::string, double> tolerance = {
      {"f32", 1e-5}, {"f16", 3e-3}, {"bf16", 2e-2}, {"q8_0", 5e-2}};
  EXPECT_LT(distance(logits("native"), logits("llamacpp")), tolerance.at(std::get<1>(GetParam())));
}

INSTANTIATE_TEST_SUITE_P(Native, EachModel,
                         testing::Combine(testing::Values("llama", "qwen2", "qwen3"),
                                          testing::Values("f32", "f16", "bf16", "q8_0")),
                         [](const auto& entry) {
                           return std::get<0>(entry.param) + "_" + std::get<1>(entry.param);
                         });

// A block of 256 needs rows that long.
TinyGguf quantized(const char* type) { return TinyGguf("llama", type, 64); }

constexpr std::array kQuantized = {"q4_0", "q4_1", "q5_0", "q5_1",   "q2_K",  "q3_K",
                                   "q4_K", "q5_K", "q6_K", "iq4_nl", "iq4_xs"};

// llama.cpp rounds activations to 8 bits too, so each is about as far from exact as from the other.
void expect_native_and_close_to_llama_cpp(const TinyGguf& model) {
  const auto& gguf = model.write();
  const auto native = runtime::load(gguf, {.gpu_layers = 0});
  ASSERT_EQ(native->name(), "native");
  expect_exact(gguf, "f16", some_tokens(80));
  if (runtime::llamacpp::is_built()) {
    const LogitRows theirs =
        evaluate(*runtime::load(gguf, {.threads = 1, .runtime = "llamacpp"}), some_tokens(20));
    EXPECT_LT(distance(evaluate(*native, some_tokens(20)), theirs), 0.1);
  }
}

TEST(Native, RunsEachQuantizedFormat) {
  for (const char* type : kQuantized) {
    SCOPED_TRACE(type);
    expect_native_and_close_to_llama_cpp(quantized(type));
  }
}

TEST(Native, RunsAFileThatMixesThemAll) {
  TinyGguf model = quantized("q4_K");
  std::size_t count = 0;
  for (auto& [name, tensor] : model.tensors) {
    if (tensor.rows > 1) {
      tensor.type = kQuantized[count++ * 3 % kQuantized.size()];
    }
  }
  expect_native_and_close_to_llama_cpp(model);
}

TEST(Native, MatricesThatShareAnInputMayDifferInType) {
  TinyGguf model;
  model.tensors["blk.0.attn_k.weight"].type = "f16";
  model.tensors["blk.1.ffn_up.weight"].type = "f32";
  const LogitRows mixed = evaluate(*runtime::load(model.write(), {}), some_tokens(20));
  EXPECT_LT(distance(mixed, evaluate(*runtime::load(TinyGguf().write(), {}), some_tokens(20))),
            0.02);
  expect_exact(model.write(), "f16", some_tokens(60));
}

TEST(Native, TheCallersRoundingModeChangesNothing) {
  TinyGguf model;
  const auto& gguf = model.write();
  const auto logits = [&] {
    return evaluate(*runtime::load(gguf, {.threads = 2}), some_tokens(30));
  };
  const LogitRows expected = logits();
  std::fesetround(FE_UPWARD);
  const LogitRows actual = logits();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(actual, expected);
}

TEST(Native, AFailureInALaterLayerLeavesTheEarlierOnesAsTheyWere) {
  TinyGguf model;
  model.tensors["blk.1.attn_v.weight"].deviation = 1e5;  // Beyond an f16 cache.
  const auto runtime = runtime::load(model.write(), {});
  const std::vector<std::byte> before = runtime->save(0);
  EXPECT_TRUE(throws<InputError>([&] { evaluate(*runtime, some_tokens(5)); }, {"f16"}));
  EXPECT_EQ(runtime->save(0), before);
}

}  // namespace
}  // namespace nextok::test
