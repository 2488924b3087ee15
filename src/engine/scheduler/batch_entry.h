#pragma once

#include <cstddef>
#include <exception>
#include <vector>

#include "engine/scheduler/job.h"

namespace nextok::engine {

// A job's part in one step: what it feeds the model, and the outcome. Every job that could run has
// an entry, and those that Admission chooses are the step's batch.
struct BatchEntry {
  // Runs `work` unless the entry has failed. What it throws fails this job alone.
  template <class Work>
  void attempt(const Work& work) {
    try {
      if (!error) {
        work();
      }
    } catch (...) {
      error = std::current_exception();
    }
  }

  [[nodiscard]] bool goes_on() const { return !done && !error; }

  // How many tokens its slot still lacks. With more than one, the job is in prefill.
  [[nodiscard]] std::size_t pending() const {
    return job->target_tokens().size() - slot->tokens.size();
  }

  Job* job = nullptr;
  bool has_stalled_sibling = false;  // Then some jobs of its request have no entry in this step.
  std::exception_ptr error = {};
  bool done = false;

  // Set by Admission.
  Slot* slot = nullptr;
  // Other choices of its prompt, which pick their first token from this entry's logits.
  std::vector<BatchEntry*> followers = {};

  // Set by Batcher. The logits of the last score_rows + pick_rows tokens are computed.
  std::vector<Token> feed = {};
  std::size_t score_rows = 0;  // For prompt logprobs.
  std::size_t pick_rows = 0;   // One for the next token, and one more for each draft.
};

}  // namespace nextok::engine
