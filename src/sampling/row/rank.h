#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "nextok/token.h"
#include "sampling/arithmetic.h"

namespace nextok::sampling {

// A candidate's score and id in one positive integer, such that the greater Rank is the better
// candidate: the higher score, and then the lower id.
using Rank = std::int64_t;

inline constexpr unsigned kIdBits = 20;
inline constexpr std::uint64_t kIdMask = (std::uint64_t{1} << kIdBits) - 1;

// Maps a float to an unsigned integer with the same ordering. score_at() is the inverse.
constexpr std::uint32_t ordinal_of(float score) {
  const auto bits = std::bit_cast<std::uint32_t>(score + 0.0F);  // Turns -0 into 0.
  return bits ^ (0x80000000U | (0U - (bits >> 31U)));
}

constexpr float score_at(std::uint32_t ordinal) {
  return std::bit_cast<float>(ordinal ^ (0x80000000U | ((ordinal >> 31U) - 1U)));
}

// The least float above a finite score.
constexpr float next_above(float score) { return score_at(ordinal_of(score) + 1); }

// The least finite score that is at least best + offset, the sum taken in f64.
constexpr float score_floor(float best, double offset) {
  const double limit = double{best} + offset;
  if (limit <= double{kLowestScore}) {
    return kLowestScore;
  }
  const auto nearest = static_cast<float>(limit);
  return double{nearest} < limit ? next_above(nearest) : nearest;
}

constexpr Rank rank_of(float score, std::size_t id) {
  return static_cast<Rank>(std::uint64_t{ordinal_of(score)} << kIdBits | (kIdMask - id));
}

// The worst rank with this score.
constexpr Rank last_rank_of(float score) { return rank_of(score, kIdMask); }

constexpr float score_of(Rank rank) {
  return score_at(static_cast<std::uint32_t>(static_cast<std::uint64_t>(rank) >> kIdBits));
}

constexpr Token token_of(Rank rank) {
  return static_cast<Token>(kIdMask - (static_cast<std::uint64_t>(rank) & kIdMask));
}

}  // namespace nextok::sampling
