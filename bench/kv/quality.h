#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "nextok/token.h"

namespace nextok::bench {

// The probability distribution of a row of logits. The row must outlive it.
class Prediction {
 public:
  // Reuses its memory. Throws InputError for a row with NaN, +infinity or no finite logit.
  void set(std::span<const float> logits);

  [[nodiscard]] Token best() const { return best_; }
  [[nodiscard]] double logprob(Token token) const;
  // KL(baseline || this), in nats.
  [[nodiscard]] double divergence_from(const Prediction& baseline) const;

 private:
  std::span<const float> logits_;
  std::vector<float> weights_;  // Probabilities before they are divided by mass_.
  double mass_ = 0;
  Token best_ = 0;
};

// Means over the tokens of a text.
struct Quality {
  std::size_t tokens = 0;
  double perplexity = 0;
  double perplexity_change = 0;        // As a share of the baseline's.
  double perplexity_change_error = 0;  // Its standard error, if tokens are independent.
  double divergence = 0;
  double agreement = 0;  // The share of tokens with the baseline's best prediction.
};

// Adds up how a model predicts a text, token by token, against a baseline.
class QualityMeter {
 public:
  void add(const Prediction& prediction, const Prediction& baseline, Token next);
  // Call add() at least once first.
  [[nodiscard]] Quality quality() const;

 private:
  std::size_t tokens_ = 0;
  std::size_t agreements_ = 0;
  double loss_ = 0;
  double extra_loss_ = 0;
  double extra_loss_squares_ = 0;
  double divergence_ = 0;
};

}  // namespace nextok::bench
