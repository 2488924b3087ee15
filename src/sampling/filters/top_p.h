#pragma once

#include <optional>

#include "nextok/token.h"
#include "sampling/chain.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// What top_p needs to know of the pick's other steps.
struct NucleusRequest {
  const Chain* chain = nullptr;
  float filter_temperature = 1;
  float draw_temperature = 1;
  std::optional<Uniform>
      uniform;  // Given if the cdf draw is next, and its token is all that counts.
};

// The token; or else a list of the survivors; or else only their two ends.
struct Nucleus {
  std::optional<Token> token = {};
  Ranked survivors = {};  // Of top_p and min_p.
  Rank best = 0;          // These two are before min_p.
  Rank last = 0;

  [[nodiscard]] bool is_settled() const { return token || !survivors.empty(); }
};

// Runs top_p on the whole row.
Nucleus find_nucleus(ScoreRow& row, const NucleusRequest& request);

// Runs top_k, top_p and min_p from just the candidates near the best, if those settle the result.
Nucleus try_nucleus_of_top_k(const ScoreRow& row, const NucleusRequest& request);

}  // namespace nextok::sampling
