#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "nextok/sampling/settings.h"
#include "nextok/token.h"

// llama.cpp as the peer of a benchmark. In a build without it, each function gives an empty one.
namespace nextok::bench {

// Picks from a row after these tokens, and returns the microseconds of the pick alone.
using TimePick = std::function<double(std::span<const Token> history, std::span<const float> row)>;
TimePick llama_pick(const SamplingSettings& settings);

using Encode = std::function<std::vector<Token>(std::string_view text)>;
Encode llama_tokenizer(const std::filesystem::path& gguf);

}  // namespace nextok::bench
