#include "engine/scheduler/prompt_scorer.h"

#include "decode/loop/records.h"

namespace nextok::engine {

void PromptScorer::add(std::span<const Token> prompt, std::size_t position, Logits row) {
  if (position == rows_seen() && wants_rows(prompt)) {
    raw_logprobs(row, prompt[position + 1], alternatives_, scratch_);
    scores_.push_back(decoding::scores_of(scratch_, vocabulary_, false));
  }
}

}  // namespace nextok::engine
