#include "sampling/logprobs/softmax.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace nextok::sampling {
namespace {

// Scores this far below the best, even a whole row of them, move the entropy by under 1e-6.
float negligible_depth(std::size_t size) { return std::log(static_cast<float>(size)) + 17.5F; }

}  // namespace

Softmax::Softmax(const ScoreRow& row, float best, float temperature)
    : best_(best), temperature_(temperature) {
  const float low = best - negligible_depth(row.size()) * temperature;
  row.for_each_run(row.bounds(), low, [&](std::size_t first, std::size_t blocks) {
    add(row.kernels(), {row.read(first, blocks), blocks * kBlock});
  });
}

Softmax::Softmax(const ScoreRow& row, Ranked candidates, float temperature)
    : best_(score_of(candidates.front())), temperature_(temperature) {
  for (std::size_t first = 0; first < candidates.size(); first += kChunk) {
    const Ranked chunk = candidates.subspan(first, std::min(kChunk, candidates.size() - first));
    add(row.kernels(), scores_of(row, chunk, kBlock));
  }
}

double Softmax::logprob(float score) const {
  return (double{score} - double{best_}) / double{temperature_} - std::log(moments_.mass);
}

void Softmax::describe(Ranked best, std::size_t alternatives, Logprobs& out) const {
  const double log_mass = std::log(moments_.mass);
  const auto exponent = [&](Rank rank) {
    return (double{score_of(rank)} - double{best_}) / double{temperature_};
  };
  out.entropy = log_mass - std::numbers::ln2 * moments_.weighted / moments_.mass;
  out.margin = best.size() > 1 ? 0 - exponent(best[1]) : double{kInfinity};
  out.top.clear();
  for (const Rank rank : best.first(std::min(alternatives, best.size()))) {
    out.top.push_back({.token = token_of(rank), .logprob = exponent(rank) - log_mass});
  }
}

void Softmax::add(const Kernels& kernels, std::span<const float> scores) {
  const Moments more = kernels.moments(scores.data(), scores.size(), best_, kLog2E / temperature_);
  moments_.mass += more.mass;
  moments_.weighted += more.weighted;
}

}  // namespace nextok::sampling
