#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/pipeline.h"

namespace nextok::engine {

// The tokens of the last typed text, so that a keystroke need not tokenize all of it again. Threads
// may share it.
class EncodeCache {
 public:
  struct Encoded {
    std::vector<Token> tokens;
    std::size_t reused_bytes = 0;
  };

  explicit EncodeCache(const tokenizer::Pipeline& tokenizer) : tokenizer_(&tokenizer) {}

  // The tokens of Pipeline::encode(), for a text that Pipeline::normalize() would not change.
  Encoded encode(std::string_view text, const tokenizer::PromptLimits& limits = {});

 private:
  [[nodiscard]] Encoded cached_prefix(std::string_view text);
  void store(std::string_view text, const std::vector<Token>& tokens);

  const tokenizer::Pipeline* tokenizer_;
  std::mutex mutex_;
  std::string text_;
  std::vector<Token> tokens_;  // Their bytes, joined, equal text_ after any space prefix.
};

}  // namespace nextok::engine
