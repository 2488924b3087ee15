#pragma once

#include <cstddef>

#include "nextok/sampling/logprobs.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {

// The softmax of some candidates, for logprobs. It uses the fastest arithmetic, so its last bits
// may differ between CPUs; no pick depends on it.
class Softmax {
 public:
  // Over all the row's candidates, whose highest score is `best`.
  Softmax(const ScoreRow& row, float best, float temperature);
  Softmax(const ScoreRow& row, Ranked candidates, float temperature);

  [[nodiscard]] double logprob(float score) const;

  // Fills all but `out.logprob`. `best` lists the best `alternatives` candidates, and at least two
  // for the margin, as far as there are so many.
  void describe(Ranked best, std::size_t alternatives, Logprobs& out) const;

 private:
  float best_;
  float temperature_;
  Moments moments_;
};

}  // namespace nextok::sampling
