#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "engine/scheduler/batch_entry.h"
#include "engine/scheduler/fair_queue.h"
#include "engine/scheduler/slot_pool.h"
#include "nextok/engine/engine.h"

namespace nextok::engine {

// Chooses the jobs of each step, and gives them slots.
//
// Every use of EngineOptions::parallel in a step is here. A batch has at most that many entries,
// which requests get round robin, so one with many choices gets no more than the others. The same
// number bounds each request: its jobs in progress while its caller is slow (runnable), its jobs
// that keep a slot (candidates_of), and its constrained first picks in a step (find_followers).
class Admission {
 public:
  Admission(SlotPool& slots, EngineCounters& counters);

  // An entry for each job that could run now, in the same order. Needs the scheduler's mutex.
  [[nodiscard]] std::vector<BatchEntry> runnable(std::span<Job* const> jobs) const;

  // Returns the batch. A job with no tokens to evaluate is finished here, and its cache operation
  // is run. A busy slot whose job has no entry becomes idle.
  std::vector<BatchEntry*> admit(std::span<BatchEntry> entries);

 private:
  // The entries of one request that may join the batch, oldest first.
  using Candidates = std::vector<BatchEntry*>;

  // A copy of a preempted job's slot, on a runtime that has a fixed number of slots.
  struct Swapped {
    std::vector<std::byte> state;
    std::vector<Token> tokens;
    std::vector<Checkpoint> checkpoints;
  };

  [[nodiscard]] std::vector<Candidates> candidates_of(std::span<BatchEntry> entries) const;
  void drop_what_does_not_fit(std::vector<Candidates>& requests) const;
  [[nodiscard]] std::vector<BatchEntry*> fair_order(std::span<const Candidates> requests);
  void release_all_but(std::span<BatchEntry* const> kept, std::span<BatchEntry> entries);
  [[nodiscard]] bool should_wait_for_prefix(const BatchEntry& entry,
                                            std::span<BatchEntry* const> batch) const;
  void assign_slot(BatchEntry& entry, std::span<BatchEntry* const> later);
  void swap_out(std::span<BatchEntry* const> entries);
  void find_followers(BatchEntry& entry, std::span<BatchEntry> entries) const;

  SlotPool* slots_;
  EngineCounters* counters_;
  std::size_t parallel_;
  FairQueue queue_;
  std::map<std::uint64_t, Swapped> swapped_;  // By job id.
};

}  // namespace nextok::engine
