#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/utf8.h"
#include "gguf/file.h"
#include "runtime/tiny_model.h"
#include "tokenizer/pipeline.h"
#include "tokenizer/read/read.h"

namespace nextok::test {

// That of the tiny model, with `extra` metadata.
inline tokenizer::Pipeline tokenizer_of(const Metadata& extra = {}) {
  return tokenizer::Pipeline(tokenizer::read_gguf(gguf::File(TinyModel("llama", extra).path())));
}

// The tiny model's SentencePiece has no token for a lone space, as real ones do. This one has.
inline Metadata with_a_space_token() {
  Metadata metadata = tiny_metadata();
  std::get<std::vector<std::string>>(metadata["tokenizer.ggml.tokens"])[kLetterB] = "\u2581";
  return metadata;
}

inline std::string repeat(std::string_view unit, std::size_t times) {
  std::string text;
  for (; times != 0; --times) {
    text += unit;
  }
  return text;
}

// A byte-level BPE vocabulary, as GPT-2's is. A byte's id is its value.
class ByteBpe {
 public:
  static constexpr Token kEnd = 256;

  ByteBpe() {
    char32_t spare = 0x100;
    for (char32_t byte = 0; byte < 0x100; ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      std::string spelling;
      base::append_utf8(spelling, visible ? byte : spare++);
      add(spelling, gguf::TokenType::normal);
    }
    add("<|endoftext|>", gguf::TokenType::control);
  }

  Token add(const std::string& spelling, gguf::TokenType type) {
    tokens_.push_back(spelling);
    types_.push_back(static_cast<std::int32_t>(type));
    return static_cast<Token>(tokens_.size() - 1);
  }

  // Returns the token that the two become.
  Token merge(std::string_view left, std::string_view right) {
    const std::string merge = spell(left).append(" ").append(spell(right));
    if (std::ranges::count(merges_, merge) == 0) {
      merges_.push_back(merge);
    }
    const std::string joined = spell(left) + spell(right);
    const auto found = std::ranges::find(tokens_, joined);
    return found != tokens_.end() ? static_cast<Token>(found - tokens_.begin())
                                  : add(joined, gguf::TokenType::normal);
  }

  [[nodiscard]] Metadata metadata(Metadata extra = {}) const {
    extra.merge(Metadata{{"tokenizer.ggml.model", "gpt2"},
                         {"tokenizer.ggml.pre", "qwen2"},
                         {"tokenizer.ggml.tokens", tokens_},
                         {"tokenizer.ggml.token_type", types_},
                         {"tokenizer.ggml.merges", merges_},
                         {"tokenizer.ggml.eos_token_id", std::uint32_t{kEnd}}});
    return extra;
  }

  [[nodiscard]] tokenizer::Pipeline tokenizer(const Metadata& extra = {}) const {
    return tokenizer_of(metadata(extra));
  }

 private:
  [[nodiscard]] std::string spell(std::string_view bytes) const {
    std::string spelling;
    for (const char byte : bytes) {
      spelling += tokens_[static_cast<unsigned char>(byte)];
    }
    return spelling;
  }

  std::vector<std::string> tokens_;
  std::vector<std::int32_t> types_;
  std::vector<std::string> merges_ = {"q q"};  // It makes no token, which a GGUF may have.
};

}  // namespace nextok::test
