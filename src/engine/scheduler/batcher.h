#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/scheduler/batch_entry.h"
#include "engine/scheduler/slot_pool.h"
#include "nextok/engine/engine.h"

namespace nextok::engine {

// Runs a step's batch: plans each entry's tokens (a chunk of its prompt, or its last token and its
// drafts), evaluates them all in one forward pass, and picks from the logits.
class Batcher {
 public:
  Batcher(SlotPool& slots, EngineCounters& counters, std::size_t prefill_chunk)
      : slots_(&slots), counters_(&counters), prefill_chunk_(prefill_chunk) {}

  // Every entry has a slot. A failure becomes the error of the entries that it concerns.
  void run(std::span<BatchEntry* const> batch);

 private:
  // An entry that is to pick from these rows of the pass.
  struct PendingPick {
    BatchEntry* entry = nullptr;
    std::vector<Logits> rows;
    bool is_on_any_thread = false;
    std::size_t new_tokens = 0;
  };

  void plan(BatchEntry& entry, std::size_t max_tokens, std::size_t decoding);
  void make_room(std::vector<BatchEntry*>& planned);
  void forward(std::span<BatchEntry* const> planned);
  void process_output(BatchEntry& entry, std::size_t first_row, std::vector<PendingPick>& picks);
  void pick_all(std::span<PendingPick> picks);
  static void pick(PendingPick& pending);

  SlotPool* slots_;
  EngineCounters* counters_;
  std::size_t prefill_chunk_;
};

}  // namespace nextok::engine
