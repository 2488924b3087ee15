// The checks that need a trained model: NEXTOK_TEST_GGUF names its file, NEXTOK_TEST_TEXT some
// prose.

#include <gtest/gtest.h>
#include <llama.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>

#include "bench/kv/quality.h"
#include "model/tokenizer.h"
#include "nextok/error.h"
#include "runtime/evaluate.h"
#include "runtime/random_gguf.h"

namespace nextok::test {
namespace {

std::filesystem::path named_file(const std::string& variable) {
  const char* path = std::getenv(variable.c_str());
  if (path == nullptr) {
    throw Error(variable + " is not set");
  }
  return path;
}

std::filesystem::path gguf() { return named_file("NEXTOK_TEST_GGUF"); }

std::vector<Token> prose(std::size_t count) {
  std::ifstream file(named_file("NEXTOK_TEST_TEXT"));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  std::vector<Token> tokens = model::Tokenizer(model::GgufFile(gguf())).encode(text);
  if (tokens.size() < count) {
    throw Error("the text is too short");
  }
  tokens.resize(count);
  return tokens;
}

double perplexity(const std::string& name, std::span<const Token> tokens) {
  const LogitRows rows =
      evaluate(*runtime::load(gguf(), {.context = tokens.size(), .runtime = name}), tokens);
  double loss = 0;
  for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
    double mass = 0;
    for (const float logit : rows[at]) {
      mass += std::exp(double{logit});
    }
    loss += std::log(mass) - rows[at][static_cast<std::size_t>(tokens[at + 1])];
  }
  const double result = std::exp(loss / static_cast<double>(tokens.size() - 1));
  std::cout << name << " perplexity " << result << '\n';
  return result;
}

class RealModel : public testing::TestWithParam<std::string> {};

TEST_P(RealModel, LogitsDoNotDependOnTheRoute) { expect_exact(gguf(), GetParam(), prose(300)); }

INSTANTIATE_TEST_SUITE_P(Native, RealModel,
                         testing::Values("f32", "f16", "bf16", "affine8", "affine4"),
                         [](const auto& entry) { return entry.param; });

TEST(Perplexity, IsWithinOnePercentOfLlamaCpp) {
  const std::vector<Token> tokens = prose(512);
  EXPECT_NEAR(perplexity("native", tokens) / perplexity("llamacpp", tokens), 1, 0.01);
}

double mean_divergence(const LogitRows& rows, const LogitRows& exact) {
  bench::Prediction prediction;
  bench::Prediction baseline;
  double sum = 0;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    prediction.set(rows[at]);
    baseline.set(exact[at]);
    sum += prediction.divergence_from(baseline);
  }
  return sum / static_cast<double>(rows.size());
}

// What rounding the activations costs: the baseline has the same weights, dequantised by ggml.
TEST(Divergence, FromTheDequantizedModelIsAtMostATenthOverLlamaCpps) {
  const std::vector<Token> tokens = prose(1024);
  const auto logits = [&](const std::filesystem::path& file, const char* name, const char* kv) {
    const auto model = runtime::load(file, {.context = tokens.size(), .runtime = name, .kv = kv});
    // From 32 rows on, a llama.cpp that has BLAS multiplies floats, which it never does in a reply.
    constexpr std::size_t kStep = 16;
    LogitRows rows;
    for (std::size_t first = 0; first < tokens.size(); first += kStep) {
      std::ranges::move(evaluate(*model, std::span(tokens).subspan(first, kStep)),
                        std::back_inserter(rows));
    }
    return rows;
  };
  const TemporaryFile dequantized;
  llama_model_quantize_params params = llama_model_quantize_default_params();
  params.ftype = LLAMA_FTYPE_ALL_F32;
  params.allow_requantize = true;
  ASSERT_EQ(llama_model_quantize(gguf().c_str(), dequantized.path().c_str(), &params), 0U);
  const model::GgufFile written(dequantized.path());
  ASSERT_TRUE(std::ranges::all_of(written.tensors(),
                                  [](const auto& tensor) { return tensor.type == GGML_TYPE_F32; }));
  const LogitRows exact = logits(dequantized.path(), "native", "f32");
  const double ours = mean_divergence(logits(gguf(), "native", "f16"), exact);
  const double theirs = mean_divergence(logits(gguf(), "llamacpp", "f16"), exact);
  std::cout << "KL divergence: native " << ours << ", llamacpp " << theirs << ", ratio "
            << ours / theirs << '\n';
  EXPECT_LE(ours, 1.1 * theirs);
}

}  // namespace
}  // namespace nextok::test
