#pragma once

#include <cstddef>
#include <exception>
#include <span>
#include <vector>

#include "engine/scheduler/caches.h"
#include "engine/scheduler/job.h"

namespace nextok::engine {

// A job's part in one step, and what came of it.
struct Turn {
  // Runs `work` unless the turn has failed, and keeps what it throws as the turn's error.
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

  // The tokens that its cache still lacks.
  [[nodiscard]] std::size_t pending() const { return job->goal().size() - cache->tokens.size(); }

  // Choices that have no token yet all take their first from one row.
  [[nodiscard]] bool shares_first_row(const Turn& other) const {
    const auto awaits = [](const Turn& turn) {
      return !turn.error && turn.job->first_choice != nullptr && turn.job->wants_row() &&
             turn.job->reply.transcript().picks.empty();
    };
    return job->first_choice == other.job->first_choice && awaits(*this) && awaits(other);
  }

  Job* job = nullptr;
  bool has_stalled_sibling = false;  // Then not all of its request's jobs are in the step.
  std::exception_ptr error = {};
  bool done = false;

  Cache* cache = nullptr;
  std::vector<Token> feed = {};
  std::size_t prompt_rows = 0;  // For the scorer. They come before
  std::size_t rows = 0;         // those to pick from.
};

}  // namespace nextok::engine
