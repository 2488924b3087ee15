#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/autocomplete/lattice.h"
#include "nextok/decode/pick_state.h"
#include "nextok/decode/request.h"

namespace nextok::engine {

// One of the main reply's first steps, at which another candidate may part from it.
struct BranchPoint {
  Picked picked;
  std::vector<float> logits;
  NextTokens next;
};

struct Branch {
  std::size_t point = 0;  // It has the main reply's picks before this one.
  Picked picked;
  double probability = 0;  // Of all its tokens.
};

// The likeliest other ways to start a reply, best first, and at most `width` for each point. The
// reply's first word ends after `word_end` bytes of its tokens, and no branch leaves it as it is.
std::vector<Branch> find_branches(DecodeRequest request, std::span<const BranchPoint> points,
                                  std::size_t word_end, std::size_t width);

}  // namespace nextok::engine
