#include "bench/kv/quality.h"

#include <algorithm>
#include <cmath>

#include "nextok/error.h"

namespace nextok::bench {

void Prediction::set(std::span<const float> logits) {
  logits_ = logits;
  const auto highest = std::ranges::max_element(logits);
  best_ = static_cast<Token>(highest - logits.begin());
  weights_.resize(logits.size());
  std::ranges::transform(logits, weights_.begin(),
                         [peak = *highest](float logit) { return std::exp(logit - peak); });
  double mass = 0;
  for (const float weight : weights_) {
    mass += weight;
  }
  if (std::isnan(mass)) {
    throw InputError("the model's logits are not finite");
  }
  mass_ = mass;
}

double Prediction::logprob(Token token) const {
  return double{logits_[static_cast<std::size_t>(token)]} -
         logits_[static_cast<std::size_t>(best_)] - std::log(mass_);
}

double Prediction::divergence_from(const Prediction& baseline) const {
  double weighted_gaps = 0;
  for (std::size_t i = 0; i < logits_.size(); ++i) {
    if (baseline.weights_[i] != 0) {  // A logit of -infinity would give NaN.
      weighted_gaps += baseline.weights_[i] * (double{baseline.logits_[i]} - logits_[i]);
    }
  }
  // A row's log-sum-exp, which turns its logits into logprobs.
  const auto log_sum = [](const Prediction& row) {
    return row.logits_[static_cast<std::size_t>(row.best_)] + std::log(row.mass_);
  };
  return weighted_gaps / baseline.mass_ + (log_sum(*this) - log_sum(baseline));
}

void QualityMeter::add(const Prediction& prediction, const Prediction& baseline, Token next) {
  const double extra = baseline.logprob(next) - prediction.logprob(next);
  ++tokens_;
  agreements_ += prediction.best() == baseline.best() ? 1U : 0U;
  loss_ -= prediction.logprob(next);
  extra_loss_ += extra;
  extra_loss_squares_ += extra * extra;
  divergence_ += prediction.divergence_from(baseline);
}

Quality QualityMeter::quality() const {
  const auto count = static_cast<double>(tokens_);
  const double extra = extra_loss_ / count;
  const double variance = std::max(0.0, extra_loss_squares_ / count - extra * extra);
  return {.tokens = tokens_,
          .perplexity = std::exp(loss_ / count),
          .perplexity_change = std::expm1(extra),
          .perplexity_change_error = std::exp(extra) * std::sqrt(variance / count),
          .divergence = std::max(0.0, divergence_ / count),
          .agreement = static_cast<double>(agreements_) / count};
}

}  // namespace nextok::bench
