// From floats to stored forms. Nothing here sums across lanes, or fuses an inexact multiply with an
// add, so every target gives the same bits.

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

#include "base/narrow.h"
#include "kv/simd/steer-inl.h"
#include "kv/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nextok::kv::HWY_NAMESPACE {

inline std::size_t find_out_of_range(const float* numbers, std::size_t count, float limit) {
  // Magnitudes order as their bits do, with NaN above all.
  auto highest = hn::Zero(kIntTag);
  std::size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    highest = hn::Max(highest, hn::BitCast(kIntTag, hn::Abs(hn::LoadU(kTag, numbers + at))));
  }
  if (!hn::AllFalse(kIntTag, hn::Gt(highest, hn::BitCast(kIntTag, hn::Set(kTag, limit))))) {
    at = 0;
  }
  while (at < count && std::abs(numbers[at]) <= limit) {
    ++at;
  }
  return at;
}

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
    const Float16 number = base::to_f16(from[i]);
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
HWY_INLINE hn::Vec<AnyTag> nearest_code(AnyTag tag, hn::Vec<AnyTag> position, float max_code) {
  const auto within = hn::Min(hn::Max(position, hn::Zero(tag)), hn::Set(tag, max_code));
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128  // Their Round() is slow.
  return hn::Sub(hn::Add(within, hn::Set(tag, kRounder)), hn::Set(tag, kRounder));
#else
  return hn::Round(within);
#endif
}

// Each lane takes a trial's codes, and fits the line through them by least squares.
HWY_INLINE void fit_trials(const float* steps, std::size_t count, Fits& fits) {
  const hn::CappedTag<float, kTrials> tag;
  for (std::size_t first = 0; first < kTrials; first += hn::Lanes(tag)) {
    const auto max_code = hn::Set(tag, kMaxCode4);
    const auto low = hn::LoadU(tag, &kLowMoves[first]);
    const auto high = hn::Sub(max_code, hn::LoadU(tag, &kHighMoves[first]));
    const auto stretch = hn::Div(max_code, hn::Sub(high, low));
    auto codes = hn::Zero(tag);
    auto numbers = codes;
    auto squares = codes;
    auto products = codes;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      const auto number = hn::Set(tag, steps[i]);
      const auto code = nearest_code(tag, hn::Mul(hn::Sub(number, low), stretch), kMaxCode4);
      codes = hn::Add(codes, code);
      numbers = hn::Add(numbers, number);
      squares = hn::MulAdd(code, code, squares);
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
}

// A group's plain grid, before rounding.
struct Range {
  float lowest;
  float step;

  // Far below what an f16 scale can tell apart.
  [[nodiscard]] bool flat() const { return step < 0x1p-32F; }
};

inline constexpr float kFinestScale = 0x1p-24F;

HWY_INLINE Range find_range(const float* group, std::size_t count, float max_code) {
  Vector lows = hn::LoadU(kTag, group);
  Vector highs = lows;
  for (std::size_t i = kLanes; i < count; i += kLanes) {
    lows = hn::Min(lows, hn::LoadU(kTag, group + i));
    highs = hn::Max(highs, hn::LoadU(kTag, group + i));
  }
  // Targets differ on whether -0 is below +0.
  const float lowest = hn::GetLane(hn::MinOfLanes(kTag, lows)) + 0.0F;
  return {lowest, (hn::GetLane(hn::MaxOfLanes(kTag, highs)) - lowest) / max_code};
}

inline Grid plain_grid(Range range) {
  return {.scale = range.flat() ? Float16{} : base::to_f16(std::max(range.step, kFinestScale)),
          .bias = base::to_f16(range.lowest)};
}

HWY_INLINE Grid fitted_grid(Range range, const Fits& fits) {
  const auto best =
      static_cast<std::size_t>(std::ranges::max_element(fits.explained) - fits.explained.begin());
  // The bias is fitted to the scale as rounded, and so makes up for half of that rounding.
  const Float16 scale = base::to_f16(std::max(fits.scale[best] * range.step, kFinestScale));
  const float mean = range.lowest + fits.mean_number[best] * range.step;
  return {.scale = scale, .bias = base::to_f16(mean - widen(scale) * fits.mean_code[best])};
}

// Each stage ends in a long chain of dependent steps. It is done for every group before the next
// stage begins, so that the processor overlaps the chains.
template <std::size_t kSize>
HWY_INLINE void choose_grids(const float* channels, std::size_t groups, float max_code,
                             Grid* grids) {
  std::array<Range, kMaxGroups> ranges;
  for (std::size_t group = 0; group < groups; ++group) {
    ranges[group] = find_range(channels + group * kSize, kSize, max_code);
  }
  if (max_code != kMaxCode4) {  // At 8 bits, the error is too small for a search to pay.
    std::transform(ranges.begin(), ranges.begin() + groups, grids, plain_grid);
    return;
  }
  alignas(64) Channels steps;
  for (std::size_t group = 0; group < groups; ++group) {
    const Vector lowest = hn::Set(kTag, ranges[group].lowest);
    const Vector inverse = hn::Set(kTag, ranges[group].flat() ? 0.0F : 1.0F / ranges[group].step);
    for (std::size_t lane = 0, i = group * kSize; lane < kSize; lane += kLanes, i += kLanes) {
      hn::StoreU(hn::Mul(hn::Sub(hn::LoadU(kTag, channels + i), lowest), inverse), kTag, &steps[i]);
    }
  }
  std::array<Fits, kMaxGroups> fits;
  for (std::size_t group = 0; group < groups; ++group) {
    fit_trials(&steps[group * kSize], kSize, fits[group]);
  }
  for (std::size_t group = 0; group < groups; ++group) {
    const Range range = ranges[group];
    grids[group] = range.flat() ? plain_grid(range) : fitted_grid(range, fits[group]);
  }
}

template <std::size_t kSize>
HWY_INLINE void find_codes(const float* channels, std::size_t first, Grid grid, float max_code,
                           bool steered, Quantised& quantised) {
  const Vector scale = hn::Set(kTag, widen(grid.scale));
  const Vector bias = hn::Set(kTag, widen(grid.bias));
  const Vector inverse = hn::Set(kTag, grid.scale.bits == 0 ? 0.0F : 1.0F / widen(grid.scale));
  std::fill_n(&quantised.scales[first / kRun], kSize / kRun, widen(grid.scale));
  for (std::size_t lane = 0, i = first; lane < kSize; lane += kLanes, i += kLanes) {
    const Vector above = hn::Sub(hn::LoadU(kTag, channels + i), bias);
    const Vector code = nearest_code(kTag, hn::Mul(above, inverse), max_code);
    hn::StoreU(code, kTag, &quantised.codes[i]);
    if (steered) {
      hn::StoreU(hn::Sub(hn::Mul(code, scale), above), kTag, &quantised.errors[i]);
    }
  }
}

HWY_INLINE void store_codes(const Layout& layout, const float* codes, std::byte* record) {
  const hn::Rebind<std::uint8_t, Tag> bytes;
  const bool nibbles = layout.type == Type::affine4;
  for (std::size_t unit = 0, units = layout.units; unit < units; unit += kLanes) {
    const float* from = codes + (nibbles ? unit / kRunBytes * kRun + unit % kRunBytes : unit);
    Vector packed = hn::LoadU(kTag, from);
    if (nibbles) {
      packed = hn::MulAdd(hn::LoadU(kTag, from + kRunBytes), hn::Set(kTag, 16.0F), packed);
    }
    const auto bits = hn::BitCast(kIntTag, hn::Add(packed, hn::Set(kTag, kRounder)));
    hn::StoreU(hn::DemoteTo(bytes, hn::And(bits, hn::Set(kIntTag, 255))), bytes,
               reinterpret_cast<std::uint8_t*>(record) + unit);
  }
}

template <std::size_t kSize>
void quantise_groups(const Layout& layout, std::size_t heads, const float* channels,
                     const float* unrotated_keys, std::byte* records) {
  const float max_code = layout.type == Type::affine4 ? kMaxCode4 : kMaxCode8;
  const bool steered = layout.type == Type::affine4 && unrotated_keys != nullptr;
  const std::size_t groups = heads * layout.groups;
  std::array<Grid, kMaxGroups> grids;
  choose_grids<kSize>(channels, groups, max_code, grids.data());
  Quantised quantised;
  for (std::size_t group = 0; group < groups; ++group) {
    find_codes<kSize>(channels, group * kSize, grids[group], max_code, steered, quantised);
  }
  if (steered) {
    steer(unrotated_keys, groups * kSize, layout.head_size, quantised);
  }
  for (std::size_t head = 0; head < heads; ++head) {
    std::byte* record = records + head * layout.record_bytes;
    store_codes(layout, &quantised.codes[head * layout.head_size], record);
    for (std::size_t group = 0; group < layout.groups; ++group) {
      const Grid& grid = grids[head * layout.groups + group];
      std::memcpy(record + layout.scale_in_record(group), &grid.scale, sizeof(Float16));
      std::memcpy(record + layout.bias_in_record(group), &grid.bias, sizeof(Float16));
    }
  }
}

inline void quantise(const Layout& layout, std::size_t heads, const float* channels,
                     const float* unrotated_keys, std::byte* records) {
  (layout.group == kRun
       ? quantise_groups<kRun>
       : quantise_groups<2 * kRun>)(layout, heads, channels, unrotated_keys, records);
}

}  // namespace nextok::kv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
