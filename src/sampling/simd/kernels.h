#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "nextok/sampling/logits.h"
#include "sampling/arithmetic.h"
#include "sampling/draw/philox.h"
#include "sampling/filters/statistics.h"
#include "sampling/row/blocks.h"
#include "sampling/row/rank.h"

namespace nextok::sampling {

// The widest vector, in floats.
inline constexpr std::size_t kMaxLanes = 16;
// running_sums() takes scores in multiples of this.
inline constexpr std::size_t kWeightBatch = 4 * kMaxLanes;

// The most scores that a summing kernel takes at once, which bounds its rounding error.
inline constexpr std::size_t kChunk = 16 * kBlock;

// Some of a chunk's blocks, with a bit for each.
using BlockSet = std::uint32_t;

constexpr BlockSet first_blocks(std::size_t count) { return (BlockSet{1} << count) - 1; }

// A score's bin is its exponent_of() times this, truncated.
inline constexpr float kBinsPerExponent = -64;

// Whether the approximate sums work at this temperature. Their scale is then an ordinary float, and
// no score overflows it in a way that matters.
constexpr bool can_approximate(float temperature) {
  return temperature >= 1e-6F && temperature <= 1e6F;
}

// rough_mass() is at least the true sum and at most this many times it, rounding aside.
inline constexpr double kRoughMassExcess = 1.0616;

// split()'s mass is within this share of the exact weights' sum, truncation aside. It covers the
// rounding of exponents (6.5e-6), the two polynomials (3.3e-6) and the float sums (2.2e-6).
inline constexpr double kSplitSlack = 1.25e-5;

// The relative error of tail_moments(). With a larger shift, its sums would cancel too much.
inline constexpr double kTailError = 1e-4;
inline constexpr float kMaxTailShift = 100;

struct Moments {
  double mass = 0;      // The sum of 2^y.
  double weighted = 0;  // The sum of y 2^y.

  void operator+=(const Moments& more) {
    mass += more.mass;
    weighted += more.weighted;
  }
};

struct Split {
  std::size_t high_count = 0;
  double low_mass = 0;  // The sum of 2^y.
};

// The SIMD loops, compiled for one instruction set.
struct Kernels {
  std::string_view name;

  // The one pass over the whole row, which finds each whole block's maximum. Returns true if the
  // blocks may hold a NaN.
  bool (*scan)(const void* row, LogitType type, std::size_t blocks, float* maxima);
  // Converts any number of logits to f32.
  void (*widen)(const void* row, LogitType type, std::size_t count, float* scores);

  // These three take a multiple of kBlock. match() sets a bit for each score in [low, high].
  float (*max)(const float* scores, std::size_t count);
  std::size_t (*count_at_least)(const float* scores, std::size_t count, float low);
  void (*match)(const float* scores, std::size_t count, float low, float high, std::uint64_t* bits);

  // Copies a multiple of 32 scores, or changes them in place, with -inf where the mask says.
  void (*apply_mask)(const std::uint32_t* words, const float* from, std::size_t count, float* to);

  // These change the scores of one block. apply_floor() drops those below the floor.
  void (*apply_bias)(const float* biases, float* scores);
  void (*apply_penalties)(const CountPage& page, const Penalties& penalties, float* scores);
  void (*apply_floor)(float floor, float* scores);

  // Sorts best first, in quadratic time but with no branches. Any count; zeros must follow the
  // ranks up to a multiple of kMaxLanes.
  void (*sort_few)(const Rank* ranks, std::size_t count, Rank* sorted);

  // `before` plus the running sums of weight_of(), for a multiple of kWeightBatch scores.
  void (*running_sums)(const float* scores, std::size_t count, float best, float temperature,
                       std::uint64_t before, std::uint64_t* sums);
  // Adds each score's weight to the sum of its bin, for a multiple of kBlock scores.
  void (*add_to_bins)(const float* scores, std::size_t count, float best, float temperature,
                      std::uint64_t* sums);
  // These two take a multiple of kBlock scores, and leave the counting of candidates to the caller.
  void (*add_to_totals)(const float* scores, std::size_t count, float best, float temperature,
                        Totals& totals);
  void (*add_gaps)(const float* scores, std::size_t count, float best, GapSums& sums);
  // These three sum over y = (score - best) * scale. A count is a multiple of kBlock.
  float (*rough_mass)(const float* scores, std::size_t count, float best, float scale);
  Moments (*moments)(const float* scores, BlockSet blocks, float best, float scale);
  // Sums only the scores below `floor`, and copies the others to `high`, which needs room for
  // kMaxLanes more.
  Split (*split)(const float* scores, std::size_t count, float floor, float best, float scale,
                 float* high);
  // Sums over y = score * scale + shift, to within kTailError. The shift is a whole number of at
  // most kMaxTailShift in magnitude.
  Moments (*tail_moments)(const float* scores, BlockSet blocks, float scale, float shift);

  // Sets a bit for each id of a block whose first Gumbel word is at least `word`.
  void (*match_noise)(const RandomStreams& rng, std::size_t block, std::uint32_t word,
                      std::uint64_t* bits);
};

// Every set of kernels that this CPU can run, best first.
const std::vector<Kernels>& supported_kernels();

// The best of those, or the one that NEXTOK_SIMD forces.
const Kernels& active_kernels();

}  // namespace nextok::sampling
