#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "engine/scheduler/caches.h"
#include "engine/scheduler/fair_queue.h"
#include "engine/scheduler/turn.h"
#include "nextok/engine/engine.h"

namespace nextok::engine {

// Chooses the jobs of each step, and gives them caches. The step's places are dealt to requests in
// turn, so that one with many choices gets no more than the others.
class Admission {
 public:
  Admission(Caches& caches, EngineCounters& counters);

  // The turns to evaluate. A job that needs only a cache is done here. `turns` are in the order of
  // their submission, and a cache whose job is not among them becomes idle.
  std::vector<Turn*> admit(std::span<Turn> turns);

 private:
  // Of one request: the turns that may get a place, the first first.
  using Candidates = std::vector<Turn*>;

  // The cache of a job that has had to give its place up, on a runtime that has no spare one.
  struct Swapped {
    std::vector<std::byte> state;
    std::vector<Token> tokens;
    std::vector<Checkpoint> checkpoints;
  };

  [[nodiscard]] std::vector<Candidates> candidates_of(std::span<Turn> turns) const;
  void fit_in_memory(std::vector<Candidates>& requests);
  [[nodiscard]] std::vector<Turn*> fair_order(std::span<const Candidates> requests);
  void release_all_but(std::span<Turn* const> kept, std::span<Turn> turns);
  void give_cache(Turn& turn, std::span<Turn* const> later);
  void swap_out(std::span<Turn* const> turns);

  Caches* caches_;
  EngineCounters* counters_;
  std::size_t places_;
  FairQueue queue_;
  std::map<std::uint64_t, Swapped> swapped_;  // By ticket.
};

}  // namespace nextok::engine
