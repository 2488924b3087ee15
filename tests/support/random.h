#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace nextok::test {

// Seeded numbers that are the same on every platform, which <random>'s distributions are not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  std::size_t below(std::size_t limit) { return bits() % limit; }
  bool one_in(std::size_t times) { return below(times) == 0; }
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

  // Close to normal, with deviation 1, from integer arithmetic alone.
  float bell() {
    const std::uint64_t word = bits();
    std::int64_t sum = 0;
    for (unsigned shift = 0; shift < 64; shift += 16) {
      sum += static_cast<std::int64_t>((word >> shift) & 0xFFFFU) - 0x8000;
    }
    return static_cast<float>(sum) / 37837.0F;
  }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace nextok::test
