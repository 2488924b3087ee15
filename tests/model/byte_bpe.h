#pragma once

#include <llama.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/tokenizer.h"
#include "runtime/tiny_model.h"

namespace nextok::test {

// A byte-level BPE vocabulary, as GPT-2's is. A byte's id is its value.
class ByteBpe {
 public:
  static constexpr Token kEnd = 256;

  ByteBpe() {
    unsigned spare = 0x100;
    for (unsigned byte = 0; byte < 0x100; ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const unsigned point = visible ? byte : spare++;
      add(point < 0x80 ? std::string(1, static_cast<char>(point))
                       : std::string{static_cast<char>(0xC0U | (point >> 6U)),
                                     static_cast<char>(0x80U | (point & 0x3FU))},
          LLAMA_TOKEN_TYPE_NORMAL);
    }
    add("<|endoftext|>", LLAMA_TOKEN_TYPE_CONTROL);
  }

  Token add(const std::string& spelling, llama_token_type type) {
    tokens_.push_back(spelling);
    types_.push_back(type);
    return static_cast<Token>(tokens_.size() - 1);
  }

  // Returns the token that the two become.
  Token merge(std::string_view left, std::string_view right) {
    merges_.push_back(spell(left).append(" ").append(spell(right)));
    const std::string joined = spell(left) + spell(right);
    const auto found = std::ranges::find(tokens_, joined);
    return found != tokens_.end() ? static_cast<Token>(found - tokens_.begin())
                                  : add(joined, LLAMA_TOKEN_TYPE_NORMAL);
  }

  [[nodiscard]] model::Tokenizer tokenizer(Metadata extra = {}) const {
    extra.merge(Metadata{{"tokenizer.ggml.model", "gpt2"},
                         {"tokenizer.ggml.pre", "qwen2"},
                         {"tokenizer.ggml.tokens", tokens_},
                         {"tokenizer.ggml.token_type", types_},
                         {"tokenizer.ggml.merges", merges_},
                         {"tokenizer.ggml.eos_token_id", std::uint32_t{kEnd}}});
    return model::Tokenizer(model::GgufFile(TinyModel("llama", extra).path()));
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
  std::vector<std::string> merges_ = {"q q"};
};

}  // namespace nextok::test
