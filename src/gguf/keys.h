#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The GGUF keys that an import writes for nextok itself to read. Files outlive releases: add keys,
// and never change the meaning of one.
namespace nextok::gguf {

// Raise the version when an import of the same checkpoint would differ: cached ones are then
// redone. That also changes the fingerprint by which snapshots name the model, and a key of the
// supplement does not.
inline constexpr std::uint32_t kImportVersion = 2;
inline constexpr const char* kImportVersionKey = "nextok.import.version";
inline constexpr const char* kEndTokensKey = "nextok.tokenizer.end_token_ids";
inline constexpr const char* kNormalizerKey = "nextok.tokenizer.normalizer";
inline constexpr const char* kIgnoreMergesKey = "nextok.tokenizer.ignore_merges";
inline constexpr const char* kAddedTokenOptionsKey = "nextok.tokenizer.added_token_options";

// The supplement (see model/import/supplement.h) is the keys with this prefix. They are written
// last and only where needed, and they change no logit.
inline constexpr std::string_view kSupplementPrefix = "nextok.supplement.";
inline constexpr const char* kTemplateTokensKey = "nextok.supplement.template_tokens";
inline constexpr const char* kSuppressTokensKey = "nextok.supplement.suppress_tokens";
inline constexpr const char* kAddBosKey = "nextok.supplement.add_bos_token";

// The tokens of the vocabulary, in the order of their ids.
inline constexpr const char* kTokensKey = "tokenizer.ggml.tokens";

// Which runs of text get a space before them, as in tokenizer.json's Metaspace.
inline constexpr const char* kPrependSchemeKey = "tokenizer.ggml.metaspace.prepend_scheme";

// The list of kSuppressTokensKey, as other converters write it.
inline constexpr const char* kStandardSuppressKey = "tokenizer.ggml.suppress_tokens";

// Every key under these prefixes belongs to the model card.
inline constexpr std::string_view kStandardCardPrefix = "general.sampling.";
inline constexpr std::string_view kOwnCardPrefix = "nextok.sampling.";

struct CardKey {
  std::string_view setting;
  std::string_view key;
  bool integer = false;
};

inline constexpr std::array<CardKey, 11> kCardKeys = {{
    {"temperature", "general.sampling.temp"},
    {"top_k", "general.sampling.top_k", true},
    {"top_p", "general.sampling.top_p"},
    {"min_p", "general.sampling.min_p"},
    {"repetition_penalty", "general.sampling.penalty_repeat"},
    {"repetition_window", "general.sampling.penalty_last_n", true},
    {"presence_penalty", "nextok.sampling.presence_penalty"},
    {"frequency_penalty", "nextok.sampling.frequency_penalty"},
    {"typical_p", "nextok.sampling.typical_p"},
    {"xtc_probability", "general.sampling.xtc_probability"},
    {"xtc_threshold", "general.sampling.xtc_threshold"},
}};

}  // namespace nextok::gguf
