// Steers the error of a rotated key away from the channels that queries are likely to weigh most.
// Those are the pairs of channels, turned together by rotary embeddings, where the key is large.
//
// With errors e after the rotation R, and weights w before it, the cost is the sum of w * (R e)^2.
// Its matrix, R diag(w) R, has (R w)[i ^ j] / sqrt(block) at row i and column j, so a change of one
// code updates the whole gradient in one pass. Every target gives the same bits.

#if defined(NEXTOK_KV_SIMD_STEER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_KV_SIMD_STEER_INL_H
#undef NEXTOK_KV_SIMD_STEER_INL_H
#else
#define NEXTOK_KV_SIMD_STEER_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cmath>

#include "kv/simd/rotate-inl.h"
#include "kv/storage/codec.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::kv::HWY_NAMESPACE {

// A weight that is added to every channel, as a share of the mean weight. It keeps the unweighted
// error from growing much.
inline constexpr float kEvenWeight = 0.5F;

// Rotated heads, quantised.
struct alignas(64) Quantised {
  Channels codes;
  Channels errors;                       // What the code stands for, less the number.
  std::array<float, kMaxGroups> scales;  // For each run of channels.
};

// Models pair a channel with its neighbour, or with the one half a head away. Counting both loses
// about a tenth of the gain, and spares the caller an option that could be set wrong.
HWY_INLINE void weigh_pairs(const float* key, std::size_t size, float* weights) {
  const std::size_t half = size / 2;
  const auto square = [](Vector numbers) HWY_ATTR { return hn::Mul(numbers, numbers); };
  for (std::size_t i = 0; i < half; i += kLanes) {
    const Vector near = square(hn::LoadU(kTag, key + i));
    const Vector far = square(hn::LoadU(kTag, key + half + i));
    const Vector near_pair = hn::Add(near, square(load_exchanged(key, i, 1)));
    const Vector far_pair = hn::Add(far, square(load_exchanged(key + half, i, 1)));
    hn::StoreU(hn::Add(near_pair, far), kTag, weights + i);
    hn::StoreU(hn::Add(far_pair, near), kTag, weights + half + i);
  }
}

// The quadratic cost, expanded around the current codes.
struct alignas(64) Cost {
  Channels gradient;
  Channels coupling;                         // R w, from which each column of the matrix is read.
  std::array<float, kMaxGroups> curvatures;  // The diagonal, for each block.
};

// The channel of a block whose code, moved a step against the gradient, cuts the cost most; or the
// block's end, if none cuts it. With kBounded, a code may not leave its range.
template <bool kBounded>
HWY_INLINE std::size_t best_change(const Quantised& quantised, const float* gradient,
                                   std::size_t first, std::size_t end, float curvature) {
  constexpr int kIndexBits = kMaxHeadSize - 1;
  // Positive floats order as their bits do, and the lowest bits make room for the channel.
  auto best = hn::Zero(kIntTag);
  auto channel = hn::Add(hn::Iota(kIntTag, 0), hn::Set(kIntTag, static_cast<int>(first)));
  for (std::size_t run = first; run < end; run += kRun) {
    const Vector scale = hn::Set(kTag, quantised.scales[run / kRun]);
    const Vector least = hn::Mul(scale, hn::Set(kTag, curvature / 2));
    for (std::size_t lane = 0; lane < kRun; lane += kLanes) {
      const Vector slope = hn::LoadU(kTag, gradient + run + lane);
      Vector gain = hn::Mul(scale, hn::Sub(hn::Abs(slope), least));
      if constexpr (kBounded) {
        const Vector middle = hn::Set(kTag, kMaxCode4 / 2);
        const Vector bound = hn::Sub(middle, hn::CopySignToAbs(middle, slope));
        gain =
            hn::IfThenZeroElse(hn::Eq(hn::LoadU(kTag, &quantised.codes[run + lane]), bound), gain);
      }
      const auto rank = hn::And(hn::BitCast(kIntTag, gain), hn::Set(kIntTag, ~kIndexBits));
      best = hn::Max(best, hn::Or(rank, channel));
      channel = hn::Add(channel, hn::Set(kIntTag, kLanes));
    }
  }
  const int highest = hn::GetLane(hn::MaxOfLanes(kIntTag, best));
  return highest > kIndexBits ? static_cast<std::size_t>(highest & kIndexBits) : end;
}

HWY_INLINE void measure_cost(const float* keys, std::size_t count, std::size_t head_size,
                             float norm, const Quantised& quantised, Cost& cost) {
  const std::size_t block = rotation_block(head_size);
  alignas(64) Channels weights;
  for (std::size_t first = 0; first < count; first += head_size) {
    weigh_pairs(keys + first, head_size, &weights[first]);
    rotate_blocks(&weights[first], head_size, block, norm, &cost.coupling[first]);
  }
  rotate_blocks(quantised.errors.data(), count, block, norm, cost.gradient.data());
  for (std::size_t first = 0, index = 0; first < count; first += block, ++index) {
    const float even_weight = kEvenWeight * cost.coupling[first] * norm;
    cost.curvatures[index] = cost.coupling[first] * norm + even_weight;
    cost.coupling[first] *= 1 + kEvenWeight;
    for (std::size_t i = first; i < first + block; i += kLanes) {
      const Vector weight = hn::Add(hn::LoadU(kTag, &weights[i]), hn::Set(kTag, even_weight));
      hn::StoreU(hn::Mul(hn::LoadU(kTag, &cost.gradient[i]), weight), kTag, &cost.gradient[i]);
    }
  }
  rotate_blocks(cost.gradient.data(), count, block, norm, cost.gradient.data());
}

// Changes some 4-bit codes of `keys`, which are `count` channels as they were before the rotation.
// Each change waits for the one before in its block, so the blocks take turns.
inline void steer(const float* keys, std::size_t count, std::size_t head_size,
                  Quantised& quantised) {
  const std::size_t block = rotation_block(head_size);
  const float norm = rotation_norm(block);
  Cost cost;
  measure_cost(keys, count, head_size, norm, quantised, cost);
  float* gradient = cost.gradient.data();
  // A change moves a channel by `norm` steps, so this many can undo about half a step. On SmolLM2,
  // twice as many gain almost nothing.
  for (auto left = static_cast<int>(0.5F / norm); left-- != 0;) {
    std::array<std::size_t, kMaxGroups> places;
    for (std::size_t first = 0, index = 0; first < count; first += block, ++index) {
      places[index] =
          best_change<false>(quantised, gradient, first, first + block, cost.curvatures[index]);
    }
    for (std::size_t first = 0, index = 0; first < count; first += block, ++index) {
      const std::size_t end = first + block;
      std::size_t at = places[index];
      // The bounds are seldom in the way, and the search is quicker without them.
      if (at != end &&
          quantised.codes[at] == kMaxCode4 / 2 - std::copysign(kMaxCode4 / 2, gradient[at])) {
        at = best_change<true>(quantised, gradient, first, end, cost.curvatures[index]);
      }
      if (at == end) {
        continue;
      }
      const float direction = std::copysign(1.0F, -gradient[at]);
      quantised.codes[at] += direction;
      const Vector move = hn::Set(kTag, direction * quantised.scales[at / kRun] * norm);
      for (std::size_t run = first; left != 0 && run < end; run += kRun) {
        for (std::size_t lane = 0; lane < kRun; lane += kLanes) {
          const Vector column = load_exchanged(cost.coupling.data(), run + lane, at - first);
          float* slopes = gradient + run + lane;
          hn::StoreU(hn::Add(hn::LoadU(kTag, slopes), hn::Mul(move, column)), kTag, slopes);
        }
      }
    }
  }
}

}  // namespace nextok::kv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
