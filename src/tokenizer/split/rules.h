#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

namespace nextok::tokenizer {

// How byte-level BPE splits a text into words, which no token spans. Each pattern isolates its
// matches within the pieces that the one before has made. They are spelled as in tokenizer.json.
using SplitRule = std::array<std::string_view, 3>;

// The patterns that tokenizer.json's ByteLevel and Digits steps stand for.
inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view kDigitPattern = R"(\p{N})";

// A value of tokenizer.ggml.pre, with what it implies.
struct NamedRule {
  std::string_view name;
  const SplitRule* rule = nullptr;
  bool ignores_merges = false;
  bool adds_bos = false;
};

// An import names a rule by the first row that fits it.
std::span<const NamedRule> named_rules();

// True only where every rule ends a word at `at`, and splits the text before it in one way,
// whatever is added to the text. `at` lies between two whole characters.
bool every_rule_splits(std::string_view text, std::size_t at);

}  // namespace nextok::tokenizer
