#include "sampling/draw/gumbel.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace nextok::sampling {
namespace {

// The uniform numbers stop at 1 - 2^-53, so no noise is above 36.74.
constexpr double kMaxNoise = 37;

// The Gumbel-max trick: tracks the candidate with the largest score plus noise. Its bounds let the
// callers skip most candidates without computing a logarithm.
class GumbelMax {
 public:
  GumbelMax(const Pick& pick, Rank best, float temperature)
      : rng_(pick.rng),
        temperature_(temperature),
        best_(score_of(best)),
        leader_(best),
        lead_(gumbel_value(best_, best_, temperature_, uniform_of(best))) {}

  // How much noise a score needs to catch the leader.
  [[nodiscard]] double deficit(float score) const {
    return lead_ - (double{score} - double{best_}) / double{temperature_};
  }

  // A uniform number must be at least this to make up the deficit, since -ln(u) >= 1 - u.
  [[nodiscard]] static double least_uniform(double deficit) {
    return 1 - std::exp(-deficit) * 1.001 - 0x1p-52;
  }

  void consider(Rank rank, double least) {
    const double uniform = uniform_of(rank);
    if (uniform < least) {
      return;
    }
    const double value = gumbel_value(score_of(rank), best_, temperature_, uniform);
    if (value > lead_ || (value == lead_ && rank > leader_)) {
      lead_ = value;
      leader_ = rank;
    }
  }

  [[nodiscard]] Token winner() const { return token_of(leader_); }

 private:
  [[nodiscard]] double uniform_of(Rank rank) const {
    return rng_.uniform(Stream::gumbel, static_cast<std::uint32_t>(token_of(rank))).value();
  }

  RandomStreams rng_;
  float temperature_;
  float best_;
  Rank leader_;
  double lead_;
};

}  // namespace

Token draw_gumbel(const Pick& pick, Ranked survivors, float temperature) {
  constexpr std::size_t kGroup = 8;  // A group uses its best score's bound, to save on exp().
  GumbelMax gumbel(pick, survivors.front(), temperature);
  for (std::size_t first = 1; first < survivors.size(); first += kGroup) {
    const double deficit = gumbel.deficit(score_of(survivors[first]));
    if (deficit > kMaxNoise) {
      break;
    }
    const double least = GumbelMax::least_uniform(deficit);
    for (const Rank rank : survivors.subspan(first, std::min(kGroup, survivors.size() - first))) {
      gumbel.consider(rank, least);
    }
  }
  return gumbel.winner();
}

Token draw_gumbel(const Pick& pick, const ScoreRow& row, Rank best, float temperature) {
  GumbelMax gumbel(pick, best, temperature);
  row.for_each_block(kLowestScore, [&](std::size_t block) {
    const double deficit = gumbel.deficit(std::min(row.bounds()[block], score_of(best)));
    if (deficit > kMaxNoise) {
      return;
    }
    const double least = std::max(GumbelMax::least_uniform(deficit), 0.0);
    std::array<std::uint64_t, kBlock / 64> high_noise = {};
    row.kernels().match_noise(pick.rng, block, static_cast<std::uint32_t>(least * 0x1p32),
                              high_noise.data());
    if ((high_noise[0] | high_noise[1]) == 0) {
      return;
    }
    const float* scores = row.read(block);
    for_each_bit(high_noise, [&](std::size_t i) {
      if (scores[i] != kNoCandidate) {
        gumbel.consider(rank_of(scores[i], block * kBlock + i), least);
      }
    });
  });
  return gumbel.winner();
}

}  // namespace nextok::sampling
