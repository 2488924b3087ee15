#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "decode/loop/records.h"
#include "nextok/decode/records.h"
#include "nextok/decode/vocabulary.h"
#include "nextok/sampling/logprobs.h"

namespace nextok::engine {

// Computes prompt logprobs from the prefill's rows of logits, as they come. The choices of a prompt
// share one. Only the scheduler thread changes it, and never after the prompt's last row.
class PromptScorer {
 public:
  PromptScorer(Vocabulary vocabulary, std::size_t alternatives)
      : vocabulary_(std::move(vocabulary)), alternatives_(alternatives) {}

  [[nodiscard]] std::size_t rows_seen() const { return scores_.size(); }
  [[nodiscard]] bool needs_rows(std::span<const Token> prompt) const {
    return scores_.size() + 1 < prompt.size();
  }

  // Scores the token after prompt[position], unless that is done or the prompt ends there.
  void add(std::span<const Token> prompt, std::size_t position, Logits row) {
    if (position == rows_seen() && needs_rows(prompt)) {
      raw_logprobs(row, prompt[position + 1], alternatives_, scratch_);
      scores_.push_back(decoding::scores_of(scratch_, vocabulary_, false));
    }
  }

  [[nodiscard]] const std::vector<TokenScores>& scores() const { return scores_; }

 private:
  Vocabulary vocabulary_;
  std::size_t alternatives_;
  Logprobs scratch_;
  std::vector<TokenScores> scores_;
};

}  // namespace nextok::engine
