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
class Shares {
 public:
  explicit Shares(const Weights& weights)
      : shares_(static_cast<std::size_t>(std::ranges::max(weights, {}, &TokenWeight::token).token) +
                1) {
    const auto total = static_cast<double>(total_of(weights));
    for (const auto& [token, weight] : weights) {
      shares_[static_cast<std::size_t>(token)] = static_cast<double>(weight) / total;
    }
  }

  double operator[](Token token) const {
    const auto id = static_cast<std::size_t>(token);
    return id < shares_.size() ? shares_[id] : 0;
  }

 private:
  std::vector<double> shares_;
};

}  // namespace

Token draw_draft(const Weights& drafter, const sampling::Dice& dice) {
  return draw(drafter, dice.roll(Stream::draft));
}

Token accept_or_replace(Token draft, const Weights& drafter, const Weights& target,
                        const sampling::Dice& dice) {
  const base::DefaultFloatMode mode;
  const Shares p(target);
  const Shares q(drafter);
  if (dice.roll(Stream::acceptance).value() * q[draft] < p[draft]) {
    return draft;
  }
  Weights residual = target;
  for (auto& [token, weight] : residual) {
    weight = static_cast<std::uint64_t>(std::max(p[token] - q[token], 0.0) * 0x1p62);
  }
  return draw(residual, dice.roll(Stream::residual));
}

}  // namespace nextok::decoding
