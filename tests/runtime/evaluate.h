#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "runtime/runtime.h"

namespace nextok::test {

using LogitRows = std::vector<std::vector<float>>;

std::vector<Token> random_tokens(std::size_t count, std::size_t vocabulary, std::uint64_t seed);

// Feeds a sequence in one step, and returns every token's logits.
LogitRows evaluate(runtime::Runtime& runtime, std::span<const Token> tokens,
                   std::size_t sequence = 0);

// The root mean square of the difference, as a share of that of `expected`.
double distance(const LogitRows& actual, const LogitRows& expected);

// Evaluates the tokens in one step on one thread. Then expects those very bits from steps of random
// sizes, among random neighbours, on 1 to 3 threads, across saves, forks and trimmed detours.
void expect_exact(const std::filesystem::path& gguf, const std::string& kv,
                  std::span<const Token> tokens);

}  // namespace nextok::test
