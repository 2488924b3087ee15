// The checks that need a trained model: NEXTOK_TEST_GGUF names its file, NEXTOK_TEST_TEXT some
// prose.

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>

#include "model/tokenizer.h"
#include "nextok/error.h"
#include "runtime/evaluate.h"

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

}  // namespace
}  // namespace nextok::test
