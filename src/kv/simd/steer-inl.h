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

#include <cmath>

#include "kv/channels.h"
#include "kv/simd/rotate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::kv::HWY_NAMESPACE {

// What every channel weighs besides, as a share of the mean weight. It bounds the plain error.
inline constexpr float kEvenWeight = 0.5F;

// A rotated head, quantised. Each array has a number for every channel.
struct alignas(64) Coded {
  Channels codes;
  Channels scales;
  Channels errors;  // What the code stands for, less the number.
};

// Models pair a channel with its neighbour, or with the one half a head away. Counting both loses
// about a tenth of the gain, and spares the caller an option that could be set wrong.
inline void weigh_pairs(const float* key, std::size_t size, float* weights) {
  const std::size_t half = size / 2;
  const auto square = [](float number) { return number * number; };
  for (std::size_t i = 0; i < half; i += 2) {
    const float even = square(key[i]);
    const float odd = square(key[i + 1]);
    const float far_even = square(key[half + i]);
    const float far_odd = square(key[half + i + 1]);
    weights[i] = even + odd + far_even;
    weights[i + 1] = even + odd + far_odd;
    weights[half + i] = far_even + far_odd + even;
    weights[half + i + 1] = far_even + far_odd + odd;
  }
}

// The channel of a block whose code, moved a step against the gradient, cuts the cost most; or the
// block's size, if none cuts it.
inline std::size_t best_change(const float* codes, const float* scales, const float* gradient,
                               std::size_t block, float curvature) {
  constexpr int kIndexBits = kMaxHeadSize - 1;
  const Vector middle = hn::Set(kTag, kTop4 / 2);
  // Positive floats order as their bits do, and the lowest bits make room for the channel.
  auto best = hn::Zero(kIntTag);
  auto channel = hn::Iota(kIntTag, 0);
  for (std::size_t i = 0; i < block; i += kLanes) {
    const Vector slope = hn::LoadU(kTag, gradient + i);
    const Vector scale = hn::LoadU(kTag, scales + i);
    const Vector gain =
        hn::Mul(scale, hn::Sub(hn::Abs(slope), hn::Mul(scale, hn::Set(kTag, curvature / 2))));
    const Vector end = hn::Sub(middle, hn::CopySignToAbs(middle, slope));
    const Vector allowed = hn::IfThenZeroElse(hn::Eq(hn::LoadU(kTag, codes + i), end), gain);
    const auto rank = hn::And(hn::BitCast(kIntTag, allowed), hn::Set(kIntTag, ~kIndexBits));
    best = hn::Max(best, hn::Or(rank, channel));
    channel = hn::Add(channel, hn::Set(kIntTag, kLanes));
  }
  const int highest = hn::GetLane(hn::MaxOfLanes(kIntTag, best));
  return highest > kIndexBits ? static_cast<std::size_t>(highest & kIndexBits) : block;
}

inline void steer_block(const float* weights, std::size_t first, std::size_t block, Coded& coded) {
  const float norm = 1.0F / std::sqrt(static_cast<float>(block));
  alignas(64) Channels coupling;
  rotate(weights, block, coupling.data());
  const float even_weight = kEvenWeight * coupling[0] * norm;
  const float curvature = coupling[0] * norm + even_weight;

  alignas(64) Channels gradient;
  rotate(&coded.errors[first], block, gradient.data());
  for (std::size_t i = 0; i < block; ++i) {
    gradient[i] *= weights[i] + even_weight;
  }
  rotate(gradient.data(), block, gradient.data());
  coupling[0] *= 1 + kEvenWeight;

  // A change moves a channel by `norm` steps, so this many can undo about half a step. On SmolLM2,
  // twice as many gain almost nothing.
  const auto changes = static_cast<std::size_t>(0.5F / norm);
  for (std::size_t change = 0; change < changes; ++change) {
    const std::size_t at =
        best_change(&coded.codes[first], &coded.scales[first], gradient.data(), block, curvature);
    if (at == block) {
      return;
    }
    const float direction = std::copysign(1.0F, -gradient[at]);
    coded.codes[first + at] += direction;
    const Vector move = hn::Set(kTag, direction * coded.scales[first + at] * norm);
    for (std::size_t i = 0; i < block; i += kLanes) {
      const Vector column =
          exchange_lanes(hn::LoadU(kTag, &coupling[(i ^ at) / kLanes * kLanes]), at % kLanes);
      hn::StoreU(hn::Add(hn::LoadU(kTag, &gradient[i]), hn::Mul(move, column)), kTag, &gradient[i]);
    }
  }
}

// Changes some 4-bit codes of `key`, which is given as it was before the rotation.
inline void steer(const float* key, std::size_t size, Coded& coded) {
  alignas(64) Channels weights;
  weigh_pairs(key, size, weights.data());
  const std::size_t block = rotation_block(size);
  for (std::size_t first = 0; first < size; first += block) {
    steer_block(&weights[first], first, block, coded);
  }
}

}  // namespace nextok::kv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
