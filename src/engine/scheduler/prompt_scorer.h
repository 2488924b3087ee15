#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "nextok/decode/records.h"
#include "nextok/decode/vocabulary.h"
#include "nextok/sampling/logprobs.h"

namespace nextok::engine {

// Scores a prompt's tokens from the rows of its prefill, as they come. The choices of a request
// share one. Only the decoder thread changes it, and never after the prompt's last row.
class PromptScorer {
 public:
  PromptScorer(Vocabulary vocabulary, std::size_t alternatives)
      : vocabulary_(std::move(vocabulary)), alternatives_(alternatives) {}

  // A cache keeps no logits, so it may hold no more of the prompt than this many tokens.
  [[nodiscard]] std::size_t rows_seen() const { return scores_.size(); }
  [[nodiscard]] bool wants_rows(std::span<const Token> prompt) const {
    return scores_.size() + 1 < prompt.size();
  }

  // Takes the row that follows prompt[position], unless it has had it or no token follows.
  void add(std::span<const Token> prompt, std::size_t position, Logits row);

  [[nodiscard]] const std::vector<TokenScores>& scores() const { return scores_; }

 private:
  Vocabulary vocabulary_;
  std::size_t alternatives_;
  Logprobs scratch_;
  std::vector<TokenScores> scores_;
};

}  // namespace nextok::engine
