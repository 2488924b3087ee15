#include "sampling/logprobs/softmax.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace nextok::sampling {
namespace {

// Scores this far below the best, even a whole row of them, move the entropy by under 1e-6.
float negligible_depth(std::size_t size) { return std::log(static_cast<float>(size)) + 17.5F; }

// A block whose scores all lie this far below the best is in the tail.
constexpr float kTailDepth = 9.5F;
// What the tail's cheaper exponential may add to the error of the entropy. A logprob's is smaller.
constexpr double kTailTolerance = 7e-6;

}  // namespace

Softmax::Softmax(const ScoreRow& row, float best, float temperature)
    : best_(best), temperature_(temperature) {
  const Kernels& kernels = row.kernels();
  const float scale = kLog2E / temperature;
  const float shift = -std::ceil(best * scale);
  const float low = best - negligible_depth(row.size()) * temperature;
  const bool has_tail = can_approximate(temperature) && std::abs(shift) <= kMaxTailShift;
  const float level = has_tail ? best - kTailDepth * temperature : low;
  Moments tail;
  row.for_each_run(low, level, [&](std::size_t first, std::size_t blocks, BlockSet high) {
    const float* scores = row.read(first, blocks);
    if (high != 0) {
      moments_ += kernels.moments(scores, high, best, scale);
    }
    if (high != first_blocks(blocks)) {
      tail += kernels.tail_moments(scores, first_blocks(blocks) ^ high, scale, shift);
    }
  });
  if (tail.mass == 0) {
    return;
  }
  const double offset = double{best} * scale + shift;
  const double factor = std::exp2(-offset);
  tail = {.mass = tail.mass * factor, .weighted = (tail.weighted - offset * tail.mass) * factor};
  if (kTailError * -tail.weighted * std::numbers::ln2 <= kTailTolerance * moments_.mass) {
    moments_ += tail;
    return;
  }
  row.for_each_run(low, level, [&](std::size_t first, std::size_t blocks, BlockSet high) {
    moments_ += kernels.moments(row.read(first, blocks), first_blocks(blocks) ^ high, best, scale);
  });
}

Softmax::Softmax(const ScoreRow& row, Ranked candidates, float temperature)
    : best_(score_of(candidates.front())), temperature_(temperature) {
  for (std::size_t first = 0; first < candidates.size(); first += kChunk) {
    const Ranked chunk = candidates.subspan(first, std::min(kChunk, candidates.size() - first));
    moments_ +=
        row.kernels().moments(scores_of(row, chunk, kBlock).data(),
                              first_blocks(blocks_in(chunk.size())), best_, kLog2E / temperature);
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

}  // namespace nextok::sampling
