#include <gtest/gtest.h>

#include <functional>

#include "nextok/error.h"
#include "runtime/evaluate.h"
#include "runtime/llamacpp/llamacpp.h"
#include "runtime/load_tokenizer.h"
#include "runtime/tiny_gguf.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"
#include "support/llama_cpp.h"

namespace nextok::test {
namespace {

testing::AssertionResult refuses(TinyGguf& model, const runtime::Options& options,
                                 std::initializer_list<std::string_view> parts) {
  return throws<InputError>([&] { return runtime::load(model.write(), options); }, parts);
}

TEST(Choice, AutoIsNativeWhereItCanBe) {
  const auto runtime = runtime::load(TinyGguf().write(), {.threads = 3, .gpu_layers = 0});
  EXPECT_EQ(runtime->name(), "native");
  EXPECT_EQ(runtime->context(), 1024);
  EXPECT_TRUE(runtime->summary().ends_with("threads 3, kv f16)")) << runtime->summary();
}

TEST(Choice, AutoFallsBackAndSaysWhy) {
  SKIP_WITHOUT_LLAMA_CPP();
  TinyGguf model("llama", "mxfp4");
  const auto runtime = runtime::load(model.write(), {.threads = 1, .gpu_layers = 0});
  EXPECT_EQ(runtime->summary(),
            "llamacpp (threads 1, kv f16), because the native runtime does not support weights of "
            "type mxfp4, as in token_embd.weight");
  EXPECT_TRUE(refuses(model, {.gpu_layers = 0, .kv = "affine8"}, {"kv affine8", "type mxfp4"}));
}

TEST(Choice, AFallbackWithoutVectorKernelsWarns) {
  SKIP_WITHOUT_LLAMA_CPP();
  const auto warnings_of = [](const TinyGguf& model, const char* name) {
    std::string heard;
    runtime::load(model.write(), {.gpu_layers = 0,
                                  .runtime = name,
                                  .on_warning = [&](std::string_view text) { heard += text; }});
    return heard;
  };
  const TinyGguf foreign("llama", "mxfp4");
  const std::string warning = warnings_of(foreign, "auto");
  for (const char* part : {"many times slower", "mxfp4", "GGML_NATIVE=ON"}) {
    EXPECT_EQ(warning.find(part) == std::string::npos, runtime::llamacpp::has_vector_kernels());
  }
  EXPECT_EQ(warnings_of(foreign, "llamacpp"), "");
  EXPECT_EQ(warnings_of(TinyGguf("llama", "q4_0"), "auto"), "");
}

TEST(Choice, WithoutLlamaCppARefusalSaysWhyAndHowToGetIt) {
  if (runtime::llamacpp::is_built()) {
    GTEST_SKIP() << "the build has llama.cpp";
  }
  TinyGguf foreign("llama", "mxfp4");
  TinyGguf model;
  EXPECT_TRUE(refuses(foreign, {}, {"type mxfp4", "no llama.cpp", "NEXTOK_LLAMACPP=ON"}));
  EXPECT_TRUE(refuses(model, {.kv = "q8_0"}, {"kv q8_0", "no llama.cpp"}));
  EXPECT_TRUE(refuses(model, {.runtime = "llamacpp"}, {"runtime llamacpp", "no llama.cpp"}));
  const TinyModel unknown("llama",
                          {{"tokenizer.ggml.model", "gpt2"}, {"tokenizer.ggml.pre", "bloom"}});
  EXPECT_TRUE(
      throws<InputError>([&] { return runtime::load_tokenizer(gguf::File(unknown.path())); },
                         {"\"bloom\"", "no llama.cpp"}));
}

TEST(Choice, NativeRefusesWhatItWouldComputeWrongly) {
  const auto expect_refusal = [](std::string_view cause,
                                 const std::function<void(TinyGguf&)>& edit) {
    TinyGguf model;
    edit(model);
    EXPECT_TRUE(refuses(model, {.runtime = "native"}, {"does not support", cause}));
  };
  for (const auto& entry :
       Metadata{{"llama.rope.scaling.type", std::string("dynamic")},
                {"llama.rope.scaling.alpha", 1.5F},
                {"llama.rope.dimension_count", 15U},
                {"llama.rope.freq_base", -1.0F},
                {"llama.attention.sliding_window_pattern", std::vector<std::int32_t>{1}},
                {"llama.attention.causal", false},
                {"llama.attention.head_count", 0U},
                {"llama.expert_count", 8U},
                {"llama.block_count", std::string("two")},
                {"llama.pooling_type", 1U}}) {
    expect_refusal(entry.first, [&](TinyGguf& m) { m.keys[entry.first] = entry.second; });
  }
  expect_refusal("gemma",
                 [](TinyGguf& m) { m.keys["general.architecture"] = std::string("gemma"); });
  expect_refusal("3 key heads", [](TinyGguf& m) { m.keys["llama.attention.head_count_kv"] = 3U; });
  expect_refusal("size 16", [](TinyGguf& m) { m.keys["llama.attention.value_length"] = 16U; });
  expect_refusal("type mxfp4, as in blk.1.ffn_up.weight",
                 [](TinyGguf& m) { m.tensors["blk.1.ffn_up.weight"].type = "mxfp4"; });
  expect_refusal("blk.2.", [](TinyGguf& m) { m.keys["llama.block_count"] = 2000000000U; });
  expect_refusal("llama.context_length", [](TinyGguf& m) { m.keys.erase("llama.context_length"); });
  expect_refusal("output.bias", [](TinyGguf& m) { m.tensors["output.bias"] = {1, 203}; });
  expect_refusal("blk.1.ffn_up", [](TinyGguf& m) { m.tensors.erase("blk.1.ffn_up.weight"); });
  expect_refusal("[128, 63]", [](TinyGguf& m) { m.tensors["blk.0.attn_k.weight"].rows = 63; });
}

TEST(Choice, EachRuntimeRefusesTheOthersCacheTypes) {
  SKIP_WITHOUT_LLAMA_CPP();
  TinyGguf model;
  EXPECT_TRUE(refuses(model, {.runtime = "llamacpp", .kv = "affine4"}, {"kv affine4", "native"}));
  EXPECT_TRUE(refuses(model, {.runtime = "native", .kv = "q4_0"}, {"kv q4_0"}));
  EXPECT_EQ(runtime::load(model.write(), {.kv = "q8_0"})->name(), "llamacpp");
}

TEST(Choice, AHeadTooSmallForAGroupIsRefused) {
  TinyGguf model("llama", "q8_0", 16);
  EXPECT_TRUE(refuses(model, {.gpu_layers = 0, .kv = "affine8"}, {"16", "32"}));
  EXPECT_TRUE(refuses(model, {.kv = "q8_0"}, {"kv q8_0"}));
}

TEST(Choice, BadOptionsAreNamed) {
  TinyGguf model;
  EXPECT_TRUE(refuses(model, {.runtime = "fast"}, {"runtime", "\"fast\"", "llamacpp"}));
  EXPECT_TRUE(refuses(model, {.kv = "f8"}, {"kv", "\"f8\"", "affine4"}));
  EXPECT_TRUE(refuses(model, {.gpu_layers = 4, .runtime = "native"}, {"gpu_layers", "4"}));
  for (const std::string& name : built_runtimes()) {
    EXPECT_TRUE(refuses(model, {.threads = 513, .runtime = name}, {"threads", "513"}));
    EXPECT_TRUE(refuses(model, {.sequences = 0, .runtime = name}, {"sequences", "not 0"}));
    EXPECT_TRUE(refuses(model, {.context = 1ULL << 31U, .runtime = name}, {"2147483648"}));
  }
}

TEST(Choice, TheRotationOfAffineCachesCanBeSwitchedOff) {
  TinyGguf model;
  const std::vector<Token> tokens = random_tokens(20, TinyGguf::kVocabulary, 1);
  const auto logits = [&](bool rotate) {
    return evaluate(
        *runtime::load(model.write(), {.runtime = "native", .kv = "affine8", .kv_rotate = rotate}),
        tokens);
  };
  EXPECT_NE(logits(true), logits(false));
  EXPECT_LT(distance(logits(true), logits(false)), 0.05);
}

}  // namespace
}  // namespace nextok::test
