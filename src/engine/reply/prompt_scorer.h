#pragma once

#include <compare>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "decode/loop/records.h"
#include "nextok/decode/records.h"
#include "nextok/decode/vocabulary.h"
#include "nextok/sampling/logprobs.h"

namespace nextok::engine {

// A token to score under the row of logits after prompt[position].
struct ScoreTarget {
  std::size_t position = 0;
  Token token = 0;

  auto operator<=>(const ScoreTarget&) const = default;
};

// Computes prompt logprobs from the prefill's rows of logits, as they come. The choices of a prompt
// share one. Only the scheduler thread changes it, and never after the prompt's last row.
class PromptScorer {
 public:
  // Scores each of the prompt's tokens after the first.
  PromptScorer(Vocabulary vocabulary, std::size_t alternatives)
      : vocabulary_(std::move(vocabulary)), alternatives_(alternatives) {}

  // Scores only these, which must be sorted. A cache may serve the prompt up to the first of them.
  PromptScorer(Vocabulary vocabulary, std::vector<ScoreTarget> targets)
      : vocabulary_(std::move(vocabulary)), targets_(std::move(targets)) {}

  // The position of the next row that it needs.
  [[nodiscard]] std::size_t rows_seen() const {
    return scores_.size() < targets_.size() ? targets_[scores_.size()].position : scores_.size();
  }

  [[nodiscard]] bool needs_rows(std::span<const Token> prompt) const {
    return targets_.empty() ? scores_.size() + 1 < prompt.size() : scores_.size() < targets_.size();
  }

  // Scores what it needs of the row after prompt[position], unless that is done.
  void add(std::span<const Token> prompt, std::size_t position, Logits row) {
    while (needs_rows(prompt) && position == rows_seen()) {
      const Token token = targets_.empty() ? prompt[position + 1] : targets_[scores_.size()].token;
      raw_logprobs(row, token, alternatives_, scratch_);
      scores_.push_back(decoding::scores_of(scratch_, vocabulary_, false));
    }
  }

  [[nodiscard]] const std::vector<TokenScores>& scores() const { return scores_; }

 private:
  Vocabulary vocabulary_;
  std::size_t alternatives_ = 0;
  std::vector<ScoreTarget> targets_;
  Logprobs scratch_;
  std::vector<TokenScores> scores_;
};

}  // namespace nextok::engine
