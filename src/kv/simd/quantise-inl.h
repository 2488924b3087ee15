// From floats to stored forms. Nothing here fuses a multiply with an add, or sums across lanes, so
// every target gives the same bits.

#if defined(NEXTOK_KV_SIMD_QUANTISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEXTOK_KV_SIMD_QUANTISE_INL_H
#undef NEXTOK_KV_SIMD_QUANTISE_INL_H
#else
#define NEXTOK_KV_SIMD_QUANTISE_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "kv/narrow.h"
#include "kv/simd/steer-inl.h"
#include "kv/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::kv::HWY_NAMESPACE {

inline void narrow(const float* from, std::size_t count, std::byte* to) {
  std::size_t i = 0;
// Where the processor lacks the conversion, some versions of Highway truncate.
#if (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3) && !defined(HWY_DISABLE_F16C)
  const hn::Rebind<hwy::float16_t, Tag> half;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(hn::DemoteTo(half, hn::LoadU(kTag, from + i)), half,
               reinterpret_cast<hwy::float16_t*>(to) + i);
  }
#endif
  for (; i < count; ++i) {
    const Float16 number = to_f16(from[i]);
    std::memcpy(to + i * sizeof(number), &number, sizeof(number));
  }
}

// Code c stands for c * scale + bias.
struct Grid {
  Float16 scale;
  Float16 bias;
};

// The search for a 4-bit grid works in steps of the plain one, which runs from the lowest number
// (0) to the highest (15). Each trial moves the two ends inwards by up to a step, or a little
// outwards. Four times as many trials would cut the squared error by only 2% more.
inline constexpr std::size_t kTrials = 8;
using PerTrial = std::array<float, kTrials>;

constexpr PerTrial end_moves(std::size_t shuffle) {
  PerTrial moves = {};
  for (std::size_t i = 0; i < kTrials; ++i) {
    moves[i] = -0.15F + (static_cast<float>(i * shuffle % kTrials) + 0.5F) / kTrials;
  }
  return moves;
}

// Together a lattice, which covers the square of moves more evenly than a grid does.
inline constexpr PerTrial kLowMoves = end_moves(1);
inline constexpr PerTrial kHighMoves = end_moves(3);

struct Fits {
  PerTrial explained;  // The numbers' variance, less the error.
  PerTrial scale;
  PerTrial mean_code;
  PerTrial mean_number;
};

template <class AnyTag>
HWY_INLINE hn::Vec<AnyTag> nearest_code(AnyTag tag, hn::Vec<AnyTag> position, float top) {
  const auto rounder = hn::Set(tag, kRounder);
  const auto within = hn::Min(hn::Max(position, hn::Zero(tag)), hn::Set(tag, top));
  return hn::Sub(hn::Add(within, rounder), rounder);
}

// Each lane takes a trial's codes, and fits the line through them by least squares.
inline Fits fit_trials(const float* steps, std::size_t count) {
  const hn::CappedTag<float, kTrials> tag;
  Fits fits;
  for (std::size_t first = 0; first < kTrials; first += hn::Lanes(tag)) {
    const auto top = hn::Set(tag, kTop4);
    const auto low = hn::LoadU(tag, &kLowMoves[first]);
    const auto high = hn::Sub(top, hn::LoadU(tag, &kHighMoves[first]));
    const auto stretch = hn::Div(top, hn::Sub(high, low));
    auto codes = hn::Zero(tag);
    auto numbers = codes;
    auto squares = codes;
    auto products = codes;
    for (std::size_t i = 0; i < count; ++i) {
      const auto number = hn::Set(tag, steps[i]);
      const auto code = nearest_code(tag, hn::Mul(hn::Sub(number, low), stretch), kTop4);
      codes = hn::Add(codes, code);
      numbers = hn::Add(numbers, number);
      squares = hn::Add(squares, hn::Mul(code, code));
      products = hn::Add(products, hn::Mul(code, number));
    }
    const auto share = hn::Set(tag, 1.0F / static_cast<float>(count));
    const auto mean_code = hn::Mul(codes, share);
    const auto covariance = hn::Sub(products, hn::Mul(mean_code, numbers));
    const auto slope = hn::Div(covariance, hn::Sub(squares, hn::Mul(mean_code, codes)));
    hn::StoreU(hn::Mul(slope, covariance), tag, &fits.explained[first]);
    hn::StoreU(slope, tag, &fits.scale[first]);
    hn::StoreU(mean_code, tag, &fits.mean_code[first]);
    hn::StoreU(hn::Mul(numbers, share), tag, &fits.mean_number[first]);
  }
  return fits;
}

inline Grid choose_grid(const float* group, std::size_t count, float top) {
  Vector lows = hn::LoadU(kTag, group);
  Vector highs = lows;
  for (std::size_t i = kLanes; i < count; i += kLanes) {
    lows = hn::Min(lows, hn::LoadU(kTag, group + i));
    highs = hn::Max(highs, hn::LoadU(kTag, group + i));
  }
  // Targets differ on whether -0 is below +0.
  const float lowest = hn::GetLane(hn::MinOfLanes(kTag, lows)) + 0.0F;
  const float step = (hn::GetLane(hn::MaxOfLanes(kTag, highs)) - lowest) / top;
  if (step < 0x1p-32F) {  // Far below what an f16 scale can tell apart.
    return {.scale = {}, .bias = to_f16(lowest)};
  }
  constexpr float kFinest = 0x1p-24F;
  if (top != kTop4) {  // At 8 bits, the error is too small for a search to pay.
    return {.scale = to_f16(std::max(step, kFinest)), .bias = to_f16(lowest)};
  }
  std::array<float, 2 * kRun> steps;
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Vector above = hn::Sub(hn::LoadU(kTag, group + i), hn::Set(kTag, lowest));
    hn::StoreU(hn::Mul(above, hn::Set(kTag, 1.0F / step)), kTag, &steps[i]);
  }
  const Fits fits = fit_trials(steps.data(), count);
  const auto best =
      static_cast<std::size_t>(std::ranges::max_element(fits.explained) - fits.explained.begin());
  // The bias is fitted to the scale as rounded, and so makes up for half of that rounding.
  const Float16 scale = to_f16(std::max(fits.scale[best] * step, kFinest));
  const float mean = lowest + fits.mean_number[best] * step;
  return {.scale = scale, .bias = to_f16(mean - widen(scale) * fits.mean_code[best])};
}

inline void store_codes(const Layout& layout, const float* codes, std::byte* record) {
  const hn::Rebind<std::uint8_t, Tag> bytes;
  const bool nibbles = layout.type == Type::affine4;
  for (std::size_t unit = 0, units = layout.units; unit < units; unit += kLanes) {
    const float* from = codes + (nibbles ? unit / kRunBytes * kRun + unit % kRunBytes : unit);
    auto packed = hn::ConvertTo(kIntTag, hn::LoadU(kTag, from));
    if (nibbles) {
      const auto high = hn::ConvertTo(kIntTag, hn::LoadU(kTag, from + kRunBytes));
      packed = hn::Or(packed, hn::ShiftLeft<4>(high));
    }
    hn::StoreU(hn::DemoteTo(bytes, packed), bytes, reinterpret_cast<std::uint8_t*>(record) + unit);
  }
}

inline void quantise(const Layout& layout, const float* channels, const float* unrotated_key,
                     std::byte* record) {
  const float top = layout.type == Type::affine4 ? kTop4 : kTop8;
  const bool steered = layout.type == Type::affine4 && unrotated_key != nullptr;
  Coded coded;
  for (std::size_t group = 0; group < layout.groups; ++group) {
    const std::size_t first = group * layout.group;
    const Grid grid = choose_grid(channels + first, layout.group, top);
    std::memcpy(record + layout.scale_in_record(group), &grid.scale, sizeof(Float16));
    std::memcpy(record + layout.bias_in_record(group), &grid.bias, sizeof(Float16));
    const Vector scale = hn::Set(kTag, widen(grid.scale));
    const Vector bias = hn::Set(kTag, widen(grid.bias));
    const Vector inverse = hn::Set(kTag, grid.scale.bits == 0 ? 0.0F : 1.0F / widen(grid.scale));
    for (std::size_t i = first, end = first + layout.group; i < end; i += kLanes) {
      const Vector above = hn::Sub(hn::LoadU(kTag, channels + i), bias);
      const Vector code = nearest_code(kTag, hn::Mul(above, inverse), top);
      hn::StoreU(code, kTag, &coded.codes[i]);
      if (steered) {
        hn::StoreU(scale, kTag, &coded.scales[i]);
        hn::StoreU(hn::Sub(hn::Mul(code, scale), above), kTag, &coded.errors[i]);
      }
    }
  }
  if (steered) {
    steer(unrotated_key, layout.head_size, coded);
  }
  store_codes(layout, coded.codes.data(), record);
}

}  // namespace nextok::kv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
