#include <gtest/gtest.h>
#include <llama.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "bench/kv/quality.h"
#include "runtime/evaluate.h"
#include "runtime/random_gguf.h"
#include "runtime/real_model.h"

namespace nextok::test {
namespace {

double perplexity(const std::string& name, std::span<const Token> tokens) {
  const LogitRows rows =
      evaluate(*runtime::load(real_gguf(), {.context = tokens.size(), .runtime = name}), tokens);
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
  ASSERT_EQ(llama_model_quantize(real_gguf().c_str(), dequantized.path().c_str(), &params), 0U);
  const gguf::File written(dequantized.path());
  ASSERT_TRUE(std::ranges::all_of(
      written.tensors(), [](const auto& tensor) { return tensor.type == gguf::TensorType::f32; }));
  const LogitRows exact = logits(dequantized.path(), "native", "f32");
  const double ours = mean_divergence(logits(real_gguf(), "native", "f16"), exact);
  const double theirs = mean_divergence(logits(real_gguf(), "llamacpp", "f16"), exact);
  std::cout << "KL divergence: native " << ours << ", llamacpp " << theirs << ", ratio "
            << ours / theirs << '\n';
  EXPECT_LE(ours, 1.1 * theirs);
}

}  // namespace
}  // namespace nextok::test
