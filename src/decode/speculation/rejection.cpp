#include "decode/speculation/rejection.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/float_mode.h"

namespace nextok::decoding {
namespace {

using sampling::Stream;

std::uint64_t total_of(const Weights& weights) {
  std::uint64_t total = 0;
  for (const TokenWeight& each : weights) {
    total += each.weight;
  }
  return total;
}

Token draw(const Weights& weights, sampling::Uniform uniform) {
  const std::uint64_t target = uniform.share_of(total_of(weights));
  std::uint64_t sum = 0;
  for (const auto& [token, weight] : weights) {
    sum += weight;
    if (sum > target) {
      return token;
    }
  }
  return weights.front().token;
}

// Probabilities by id, up to the largest id that has one.
class Probabilities {
 public:
  explicit Probabilities(const Weights& weights)
      : by_id_(static_cast<std::size_t>(std::ranges::max(weights, {}, &TokenWeight::token).token) +
               1) {
    const auto total = static_cast<double>(total_of(weights));
    for (const auto& [token, weight] : weights) {
      by_id_[static_cast<std::size_t>(token)] = static_cast<double>(weight) / total;
    }
  }

  double operator[](Token token) const {
    const auto id = static_cast<std::size_t>(token);
    return id < by_id_.size() ? by_id_[id] : 0;
  }

 private:
  std::vector<double> by_id_;
};

}  // namespace

Token draw_draft(const Weights& drafter, const sampling::RandomStreams& rng) {
  return draw(drafter, rng.uniform(Stream::draft));
}

Token accept_or_replace(Token draft, const Weights& drafter, const Weights& target,
                        const sampling::RandomStreams& rng) {
  const base::DefaultFloatMode mode;
  const Probabilities p(target);
  const Probabilities q(drafter);
  if (rng.uniform(Stream::acceptance).value() * q[draft] < p[draft]) {
    return draft;
  }
  Weights residual = target;
  for (auto& [token, weight] : residual) {
    weight = static_cast<std::uint64_t>(std::max(p[token] - q[token], 0.0) * 0x1p62);
  }
  return draw(residual, rng.uniform(Stream::residual));
}

}  // namespace nextok::decoding
