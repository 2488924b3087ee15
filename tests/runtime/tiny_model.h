#pragma once

#include <filesystem>
#include <string>

#include "nextok/token.h"
#include "runtime/random_gguf.h"

namespace nextok::test {

// The vocabulary is SentencePiece: <unk>, <s>, </s>, 256 bytes, then these.
inline constexpr Token kBos = 1;
inline constexpr Token kEos = 2;
inline constexpr Token kFirstByte = 3;
inline constexpr Token kSpaceA = 259;   // " a"
inline constexpr Token kLetterB = 260;  // "b"
inline constexpr Token kThink = 261;    // "<think>", user-defined
inline constexpr Token kPadding = 262;  // Unused
inline constexpr Token kTinyVocabulary = 263;

// Writes a GGUF of two layers with random weights and a context of 1024. The architecture is
// llama, gemma2 (with a sliding window of 8), mamba or lfm2 (a hybrid). `extra` adds metadata or
// replaces it.
void write_tiny_model(const std::filesystem::path& path, const std::string& architecture,
                      const Metadata& extra = {});

Metadata tiny_metadata(const std::string& architecture = "llama", Metadata extra = {});

// A tiny model as a temporary file.
class TinyModel : public TemporaryFile {
 public:
  explicit TinyModel(const std::string& architecture = "llama", const Metadata& extra = {}) {
    write_tiny_model(path(), architecture, extra);
  }
};

}  // namespace nextok::test
