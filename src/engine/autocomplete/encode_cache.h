#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "model/tokenizer.h"

namespace nextok::engine {

// The tokens of the last typed text, so that a keystroke need not tokenize all of it again, which
// takes as long as a small model's forward pass. Threads may share it.
class EncodeCache {
 public:
  struct Encoded {
    std::vector<Token> tokens;
    std::size_t reused_bytes = 0;
  };

  explicit EncodeCache(const model::Tokenizer& tokenizer) : tokenizer_(&tokenizer) {}

  // The tokens of Tokenizer::encode(), for a text that Tokenizer::normalize() would not change.
  Encoded encode(std::string_view text, const model::PromptLimits& limits = {});

 private:
  [[nodiscard]] Encoded cached_prefix(std::string_view text);
  void store(std::string_view text, const std::vector<Token>& tokens);

  const model::Tokenizer* tokenizer_;
  std::mutex mutex_;
  std::string text_;
  std::vector<Token> tokens_;  // Their bytes, joined, equal text_.
};

}  // namespace nextok::engine
