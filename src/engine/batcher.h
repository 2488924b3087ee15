#pragma once

#include <cstddef>
#include <exception>
#include <span>
#include <vector>

#include "engine/caches.h"
#include "engine/job.h"
#include "nextok/engine/engine.h"

namespace nextok::engine {

// A job's part in one step, and what came of it.
struct Turn {
  Job* job = nullptr;
  std::exception_ptr error = {};
  bool done = false;

  Cache* cache = nullptr;
  std::vector<Token> feed = {};
  std::size_t prompt_rows = 0;  // For the scorer. They come before
  std::size_t rows = 0;         // those to pick from.
};

// One step of the decoder thread: gives the jobs caches, evaluates what each needs next in one
// forward pass, and picks. It takes no lock.
class Batcher {
 public:
  Batcher(runtime::Runtime& runtime, const EngineOptions& options);

  // The jobs that came first get a cache first. A cache whose job is not among them becomes idle.
  // What goes wrong is the error of the turns that it concerns.
  void step(std::span<Turn> turns);

  [[nodiscard]] const EngineCounters& counters() const { return counters_; }

 private:
  void admit(Turn& turn);
  void evaluate(std::span<Turn* const> batch, std::span<Turn> turns);
  void plan(Turn& turn, std::size_t most_tokens, std::size_t decoding);
  void absorb(Turn& turn, std::size_t first_row, std::span<Turn> turns);
  void pick(Turn& turn, std::span<const Logits> rows);
  void tidy(std::span<Turn> turns);

  Caches caches_;
  std::size_t prefill_chunk_;
  std::size_t idle_cache_bytes_;
  EngineCounters counters_;
};

}  // namespace nextok::engine
