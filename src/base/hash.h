#pragma once

// xxHash is compiled in from its header, so it adds no library to link. The core does not hash.
#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

namespace nextok::base {

// XXH64, which snapshots and fingerprints store. It guards against accidents, not against forgery.
inline std::uint64_t hash(std::span<const std::byte> bytes, std::uint64_t seed = 0) {
  return XXH64(bytes.data(), bytes.size(), seed);
}

// The hash() of bytes that come in pieces.
class RunningHash {
 public:
  RunningHash() { XXH64_reset(&state_, 0); }

  void add(std::span<const std::byte> bytes) { XXH64_update(&state_, bytes.data(), bytes.size()); }
  [[nodiscard]] std::uint64_t value() const { return XXH64_digest(&state_); }

 private:
  XXH64_state_t state_ = {};
};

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
