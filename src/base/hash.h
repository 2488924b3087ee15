#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace nextok::base {
// XXH64 runs at about the speed of memory. It guards against accidents, not against forgery.
namespace xxh64 {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint64_t kPrime1 = 0x9E3779B185EBCA87;
inline constexpr std::uint64_t kPrime2 = 0xC2B2AE3D27D4EB4F;
inline constexpr std::uint64_t kPrime3 = 0x165667B19E3779F9;
inline constexpr std::uint64_t kPrime4 = 0x85EBCA77C2B2AE63;
inline constexpr std::uint64_t kPrime5 = 0x27D4EB2F165667C5;
inline constexpr std::size_t kStripe = 32;
// A CPU's own prefetcher stops at the end of each page, which costs a large input a fifth more.
inline constexpr std::size_t kReadAhead = 2048;

template <class Word>
std::uint64_t take(std::span<const std::byte>& bytes) {
  Word word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes = bytes.subspan(sizeof word);
  return word;
}

inline std::uint64_t stir(std::uint64_t lane, std::uint64_t word) {
  return std::rotl(lane + word * kPrime2, 31) * kPrime1;
}

using Lanes = std::array<std::uint64_t, 4>;

inline Lanes first_lanes(std::uint64_t seed) {
  return {seed + kPrime1 + kPrime2, seed + kPrime2, seed, seed - kPrime1};
}

inline Lanes take_stripes(Lanes lanes, std::span<const std::byte>& bytes) {
  std::span<const std::byte> rest = bytes;
  while (rest.size() >= kStripe) {
    if (rest.size() > kReadAhead) {
      __builtin_prefetch(&rest[kReadAhead]);
    }
    for (std::uint64_t& lane : lanes) {
      lane = stir(lane, take<std::uint64_t>(rest));
    }
  }
  bytes = rest;
  return lanes;
}

inline std::uint64_t merge(const Lanes& lanes) {
  std::uint64_t sum = std::rotl(lanes[0], 1) + std::rotl(lanes[1], 7) + std::rotl(lanes[2], 12) +
                      std::rotl(lanes[3], 18);
  for (const std::uint64_t lane : lanes) {
    sum = (sum ^ stir(0, lane)) * kPrime1 + kPrime4;
  }
  return sum;
}

// `bytes` are those after the last whole stripe.
inline std::uint64_t finish(std::uint64_t sum, std::span<const std::byte> bytes) {
  while (bytes.size() >= 8) {
    sum = std::rotl(sum ^ stir(0, take<std::uint64_t>(bytes)), 27) * kPrime1 + kPrime4;
  }
  if (bytes.size() >= 4) {
    sum = std::rotl(sum ^ (take<std::uint32_t>(bytes) * kPrime1), 23) * kPrime2 + kPrime3;
  }
  while (!bytes.empty()) {
    sum = std::rotl(sum ^ (take<std::uint8_t>(bytes) * kPrime5), 11) * kPrime1;
  }
  sum = (sum ^ (sum >> 33U)) * kPrime2;
  sum = (sum ^ (sum >> 29U)) * kPrime3;
  return sum ^ (sum >> 32U);
}

inline std::uint64_t hash(std::span<const std::byte> bytes, std::uint64_t seed = 0) {
  std::uint64_t sum = bytes.size();
  sum += bytes.size() >= kStripe ? merge(take_stripes(first_lanes(seed), bytes)) : seed + kPrime5;
  return finish(sum, bytes);
}

// The hash() of bytes that come in pieces.
class RunningHash {
 public:
  void add(std::span<const std::byte> bytes) {
    if (const std::size_t held = std::exchange(size_, size_ + bytes.size()) % kStripe; held != 0) {
      const std::size_t taken = std::min(kStripe - held, bytes.size());
      std::ranges::copy(bytes.first(taken), std::span(stripe_).subspan(held).begin());
      bytes = bytes.subspan(taken);
      std::span<const std::byte> filled = std::span(stripe_).first(held + taken);
      lanes_ = take_stripes(lanes_, filled);
    }
    lanes_ = take_stripes(lanes_, bytes);
    std::ranges::copy(bytes, stripe_.begin());
  }

  [[nodiscard]] std::uint64_t value() const {
    return finish(size_ + (size_ >= kStripe ? merge(lanes_) : kPrime5),
                  std::span(stripe_).first(size_ % kStripe));
  }

 private:
  Lanes lanes_ = first_lanes(0);
  std::array<std::byte, kStripe> stripe_ = {};
  std::size_t size_ = 0;
};

}  // namespace xxh64

using xxh64::hash;
using xxh64::RunningHash;

// One hash of a series of numbers, enums, strings and lists of those.
class Hasher {
 public:
  template <class... Values>
  Hasher& add(const Values&... values) {
    (add_one(values), ...);
    return *this;
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  template <class Value>
  void add_one(const Value& value) {
    if constexpr (std::is_convertible_v<Value, std::string_view>) {
      const std::string_view text = value;
      value_ = hash(std::as_bytes(std::span(text)), value_);
    } else if constexpr (std::is_scalar_v<Value>) {
      value_ = hash(std::as_bytes(std::span(&value, 1)), value_);
    } else {
      add_one(std::uint64_t{value.size()});
      for (const typename Value::value_type& item : value) {
        add_one(item);
      }
    }
  }

  std::uint64_t value_ = 0;
};

}  // namespace nextok::base
