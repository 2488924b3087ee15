#pragma once

#include <cstddef>
#include <vector>

#include "nextok/decode/pick_state.h"
#include "nextok/decode/request.h"
#include "nextok/engine/options.h"

namespace nextok::engine {

// All that a reply so far can be built again from: what a fork copies and a snapshot holds.
struct Transcript {
  DecodeRequest request;          // Healed and seeded, with no constraints.
  std::size_t prompt_tokens = 0;  // Before healing.
  DraftOptions draft;
  std::vector<Picked> picks;  // With the end token, if one came.
  bool ended_early = false;
  std::size_t dropped_tokens = 0;  // Only to be reported, and no part of a snapshot.
};

}  // namespace nextok::engine
