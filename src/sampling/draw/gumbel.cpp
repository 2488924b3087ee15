#include "sampling/draw/gumbel.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace nextok::sampling {
namespace {

// The uniform numbers stop at 1 - 2^-53, so no noise is above 36.74.
constexpr double kMostNoise = 37;

// Keeps the candidate with the largest noisy value, and says who could still beat it.
class Race {
 public:
  Race(const Pick& pick, Rank best, float temperature)
      : dice_(pick.dice),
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

  void enter(Rank rank, double least) {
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
    return dice_.roll(Stream::gumbel, static_cast<std::uint32_t>(token_of(rank))).value();
  }

  Dice dice_;
  float temperature_;
  float best_;
  Rank leader_;
  double lead_;
};

}  // namespace

Token draw_gumbel(const Pick& pick, Ranked survivors, float temperature) {
  constexpr std::size_t kGroup = 8;  // These share the bound of their best, to save on exp().
  Race race(pick, survivors.front(), temperature);
  for (std::size_t first = 1; first < survivors.size(); first += kGroup) {
    const double deficit = race.deficit(score_of(survivors[first]));
    if (deficit > kMostNoise) {
      break;
    }
    const double least = Race::least_uniform(deficit);
    for (const Rank rank : survivors.subspan(first, std::min(kGroup, survivors.size() - first))) {
      race.enter(rank, least);
    }
  }
  return race.winner();
}

Token draw_gumbel(const Pick& pick, const ScoreRow& row, Rank best, float temperature) {
  Race race(pick, best, temperature);
  row.for_each_block(kLowestScore, [&](std::size_t block) {
    const double deficit = race.deficit(std::min(row.bounds()[block], score_of(best)));
    if (deficit > kMostNoise) {
      return;
    }
    const double least = std::max(Race::least_uniform(deficit), 0.0);
    std::array<std::uint64_t, kBlock / 64> lucky = {};
    row.kernels().match_noise(pick.dice, block, static_cast<std::uint32_t>(least * 0x1p32),
                              lucky.data());
    if ((lucky[0] | lucky[1]) == 0) {
      return;
    }
    const float* scores = row.read(block);
    for_each_bit(lucky, [&](std::size_t i) {
      if (scores[i] != kNoCandidate) {
        race.enter(rank_of(scores[i], block * kBlock + i), least);
      }
    });
  });
  return race.winner();
}

}  // namespace nextok::sampling
