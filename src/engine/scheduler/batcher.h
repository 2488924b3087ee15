#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/scheduler/admission.h"
#include "engine/scheduler/caches.h"
#include "engine/scheduler/turn.h"
#include "nextok/engine/engine.h"

namespace nextok::engine {

// One step of the decoder thread: gives the jobs caches, evaluates what each needs next in one
// forward pass, and picks. It takes no lock.
class Batcher {
 public:
  Batcher(runtime::Runtime& runtime, const EngineOptions& options);

  // `turns` are in the order of their submission. What goes wrong is the error of the turns that it
  // concerns.
  void step(std::span<Turn> turns);

  [[nodiscard]] const EngineCounters& counters() const { return counters_; }

 private:
  void evaluate(std::span<Turn* const> batch, std::span<Turn> turns);
  void make_room(std::vector<Turn*>& fed);
  void forward(std::span<Turn* const> fed);
  void plan(Turn& turn, std::size_t most_tokens, std::size_t decoding);
  void absorb(Turn& turn, std::size_t first_row, std::span<Turn> turns);
  void pick(Turn& turn, std::span<const Logits> rows);
  void tidy(std::span<Turn* const> batch, std::span<Turn> turns);

  Caches caches_;
  std::size_t parallel_;
  std::size_t prefill_chunk_;
  EngineCounters counters_;
  Admission admission_;
};

}  // namespace nextok::engine
