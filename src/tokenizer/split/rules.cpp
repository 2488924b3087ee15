#include "tokenizer/split/rules.h"

#include "base/utf8.h"
#include "tokenizer/unicode.h"

// A new rule must keep three things true, which the tests check: every_rule_splits() below, the
// shortcut in splitter.h, and time that is linear in a long run of one character.
namespace nextok::tokenizer {
namespace {

constexpr SplitRule kGpt2 = {kGpt2Pattern};

constexpr SplitRule kSmolLm = {kDigitPattern, kGpt2Pattern};

constexpr SplitRule kLlama3 = {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                               R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};

constexpr SplitRule kQwen2 = {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                              R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};

constexpr SplitRule kQwen35 = {
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};

constexpr SplitRule kGpt4o = {
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};

constexpr SplitRule kTekken = {
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};

constexpr SplitRule kDeepSeek3 = {
    R"(\p{N}{1,3})", "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+",
    R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)"
    R"(| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};

constexpr auto kNamedRules = std::to_array<NamedRule>({
    {.name = "gpt-2", .rule = &kGpt2},
    {.name = "phi-2", .rule = &kGpt2},
    {.name = "mpt", .rule = &kGpt2},
    {.name = "olmo", .rule = &kGpt2},
    {.name = "smollm", .rule = &kSmolLm},
    {.name = "starcoder", .rule = &kSmolLm},
    {.name = "refact", .rule = &kSmolLm},
    {.name = "command-r", .rule = &kSmolLm},
    {.name = "llama-bpe", .rule = &kLlama3, .ignores_merges = true, .adds_bos = true},
    {.name = "llama3", .rule = &kLlama3, .ignores_merges = true, .adds_bos = true},
    {.name = "llama-v3", .rule = &kLlama3, .ignores_merges = true, .adds_bos = true},
    {.name = "lfm2", .rule = &kLlama3, .ignores_merges = true, .adds_bos = true},
    {.name = "falcon3", .rule = &kLlama3, .ignores_merges = true, .adds_bos = true},
    {.name = "glm4", .rule = &kLlama3, .ignores_merges = true},
    {.name = "glm5", .rule = &kLlama3, .ignores_merges = true},
    {.name = "smaug-bpe", .rule = &kLlama3},
    {.name = "chatglm-bpe", .rule = &kLlama3},
    {.name = "dbrx", .rule = &kLlama3},
    {.name = "qwen2", .rule = &kQwen2},
    {.name = "deepseek-r1-qwen", .rule = &kQwen2},
    {.name = "stablelm2", .rule = &kQwen2},
    {.name = "hunyuan", .rule = &kQwen2},
    {.name = "qwen35", .rule = &kQwen35},
    {.name = "gpt-4o", .rule = &kGpt4o},
    {.name = "llama4", .rule = &kGpt4o},
    {.name = "tekken", .rule = &kTekken, .ignores_merges = true, .adds_bos = true},
    {.name = "deepseek-v3", .rule = &kDeepSeek3},
    {.name = "hunyuan-dense", .rule = &kDeepSeek3},
});

}  // namespace

std::span<const NamedRule> named_rules() { return kNamedRules; }

// No rule looks back, or joins a space to the word before it. Nor does one join punctuation to the
// letters before it, but for an apostrophe, and the two that DeepSeek counts as kana.
bool every_rule_splits(std::string_view text, std::size_t at) {
  std::size_t back = at;
  const char32_t before = base::read_previous(text, back);
  const char32_t after = base::read_next(text, at);
  if (after == ' ') {
    return !is_white_space(before);
  }
  const bool ends_letters = after == '\n' || (is_punctuation(after) && after != '\'' &&
                                              after != U'\u30A0' && after != U'\u30FB');
  return ends_letters && is_letter(before);
}

}  // namespace nextok::tokenizer
