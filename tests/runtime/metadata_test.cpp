#include <gtest/gtest.h>

#include <array>
#include <fstream>
#include <limits>
#include <sstream>

#include "gguf/checks.h"
#include "gguf/file.h"
#include "nextok/error.h"
#include "runtime/load_tokenizer.h"
#include "runtime/runtime.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"
#include "support/llama_cpp.h"
#include "support/random.h"

namespace nextok::test {
namespace {

using Value = Metadata::mapped_type;
using Ids = std::vector<std::int32_t>;
using Texts = std::vector<std::string>;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// All that an engine does with a model's metadata.
void run_model(const std::filesystem::path& path, const std::string& runtime) {
  const gguf::File file(path);
  gguf::check_metadata(file);
  const tokenizer::Pipeline tokenizer = runtime::load_tokenizer(file);
  const auto loaded = runtime::load(path, {.threads = 1, .context = 8, .runtime = runtime});
  std::vector<Token> tokens = tokenizer.encode("ab", {.add_bos = true});
  tokens.resize(2);
  const std::array feeds = {runtime::Feed{.tokens = tokens}};
  loaded->forward(feeds);
}

testing::AssertionResult is_refused_by_name(const std::filesystem::path& path,
                                            const std::string& key) {
  for (const std::string& runtime : built_runtimes()) {
    if (auto result = throws<InputError>([&] { run_model(path, runtime); }, {key}); !result) {
      return result << " on " << runtime;
    }
  }
  return testing::AssertionSuccess();
}

TEST(Metadata, WhatNoModelCanHaveIsRefusedByName) {
  const std::vector<std::pair<std::string, Value>> damages = {
      {"tokenizer.ggml.tokens", "one"},
      {"tokenizer.ggml.tokens", Ids(kTinyVocabulary)},
      {"tokenizer.ggml.tokens", Texts()},
      {"tokenizer.ggml.tokens", Texts(kTinyVocabulary, "twice")},
      {"tokenizer.ggml.token_type", 1U},
      {"tokenizer.ggml.token_type", Ids(5, 1)},
      {"tokenizer.ggml.token_type", Ids(kTinyVocabulary, 7)},
      {"tokenizer.ggml.scores", Texts(kTinyVocabulary)},
      {"tokenizer.ggml.scores", 1.0F},
      {"tokenizer.ggml.merges", "a b"},
      {"tokenizer.ggml.bos_token_id", 263U},
      {"tokenizer.ggml.eos_token_id", "2"},
      {"tokenizer.ggml.suppress_tokens", Ids{263}},
      {"llama.attention.layer_norm_rms_epsilon", kNan},
      {"llama.attention.layer_norm_rms_epsilon", -1.0F},
      {"llama.rope.freq_base", 0.0F},
      {"llama.rope.scaling.factor", kInfinity},
      {"llama.rope.dimension_count", 15U},
      {"llama.attention.head_count", 0U},
      {"llama.attention.head_count_kv", 0U},
      {"llama.attention.head_count_kv", 3U},
      {"llama.attention.key_length", 0U},
      {"llama.rope.dimension_count_swa", 64U},
      {"llama.attention.sliding_window_pattern", 3U},
      {"llama.block_count", 0U},
      {"llama.block_count", 1U << 30U},
      {"llama.embedding_length", 0U},
      {"llama.expert_count", 1U << 30U},
      {"llama.expert_used_count", 2U}};
  for (const auto& [key, value] : damages) {
    EXPECT_TRUE(is_refused_by_name(TinyModel("llama", {{key, value}}).path(), key)) << key;
  }
}

TEST(Metadata, TokenTypesOfAnotherWidthAreRefused) {
  const std::string key = "tokenizer.ggml.token_type";
  const TinyModel tiny;
  std::ostringstream stream;
  stream << std::ifstream(tiny.path(), std::ios::binary).rdbuf();
  std::string bytes = stream.str();
  // The same bytes become 1052 values of type 0, which has one byte.
  bytes.replace(bytes.find(key) + key.size() + 4, 6, std::string("\0\0\0\0\x1C\x04", 6));
  std::ofstream(tiny.path(), std::ios::binary) << bytes;
  EXPECT_TRUE(is_refused_by_name(tiny.path(), key));
}

TEST(Metadata, AnIdThatMeansNoTokenIsAccepted) {
  const TinyModel tiny("llama", {{"tokenizer.ggml.padding_token_id", 0xFFFFFFFFU}});
  EXPECT_EQ(runtime::load_tokenizer(gguf::File(tiny.path())).named().pad, std::nullopt);
}

// A crash or an abort fails this test by ending it.
TEST(Metadata, MutationsAreRefusedOrHarmless) {
  const Texts own = {"context_length",
                     "embedding_length",
                     "block_count",
                     "feed_forward_length",
                     "vocab_size",
                     "expert_count",
                     "expert_used_count",
                     "expert_group_count",
                     "pooling_type",
                     "embedding_length_out",
                     "attn_logit_softcapping",
                     "final_logit_softcapping",
                     "attention.head_count",
                     "attention.head_count_kv",
                     "attention.key_length",
                     "attention.value_length",
                     "attention.key_length_swa",
                     "attention.value_length_swa",
                     "attention.layer_norm_rms_epsilon",
                     "attention.sliding_window",
                     "attention.sliding_window_pattern",
                     "attention.causal",
                     "rope.dimension_count",
                     "rope.dimension_count_swa",
                     "rope.freq_base",
                     "rope.freq_base_swa",
                     "rope.scaling.type",
                     "rope.scaling.factor",
                     "rope.scaling.attn_factor",
                     "rope.scaling.original_context_length",
                     "ssm.conv_kernel",
                     "ssm.inner_size",
                     "ssm.state_size",
                     "ssm.time_step_rank",
                     "shortconv.l_cache"};
  const Texts shared = {"model",
                        "pre",
                        "tokens",
                        "token_type",
                        "scores",
                        "merges",
                        "bos_token_id",
                        "eos_token_id",
                        "unknown_token_id",
                        "add_bos_token",
                        "precompiled_charsmap"};
  const std::vector<Value> values = {0U,
                                     1U,
                                     2U,
                                     3U,
                                     8U,
                                     64U,
                                     600U,
                                     1U << 30U,
                                     0xFFFFFFFFU,
                                     0.0F,
                                     -1.0F,
                                     1e38F,
                                     kNan,
                                     kInfinity,
                                     false,
                                     "",
                                     "gpt2",
                                     "bert",
                                     "t5",
                                     "rwkv",
                                     "plamo2",
                                     "yarn",
                                     Ids(),
                                     Ids{0, 0},
                                     Ids{2, 0},
                                     Ids{0, 2},
                                     Ids{2, 1},
                                     Ids{-1, 2},
                                     Ids(kTinyVocabulary, 6),
                                     Ids(kTinyVocabulary, 0),
                                     Texts(),
                                     Texts{"a"},
                                     Texts(kTinyVocabulary)};
  const Texts architectures = {"llama", "gemma2", "mamba", "lfm2"};
  Random random(11);
  const auto any = [&](const auto& list) { return list[random.below(list.size())]; };
  int refusals = 0;
  int runs = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    const std::string architecture = any(architectures);
    const std::string key = random.below(4) == 0
                                ? std::string("tokenizer.ggml.").append(any(shared))
                                : std::string(architecture).append(".").append(any(own));
    const TinyModel tiny(architecture, {{key, any(values)}});
    for (const std::string& runtime : built_runtimes()) {
      try {
        run_model(tiny.path(), runtime);
        ++runs;
      } catch (const InputError&) {
        ++refusals;
      }
    }
  }
  EXPECT_GT(refusals, 500);
  EXPECT_GT(runs, runtime::llamacpp::is_built() ? 100 : 10);
}

}  // namespace
}  // namespace nextok::test
