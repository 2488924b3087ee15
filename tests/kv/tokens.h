#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "nextok/kv.h"
#include "support/random.h"

namespace nextok::kv {

inline void PrintTo(const Format& format, std::ostream* out) {
  *out << name(format.type) << "_" << format.heads << "x" << format.head_size << "_from_"
       << name(format.source) << (format.group == 32 ? "_group32" : "")
       << (format.rotate ? "_rotated" : "")
       << (format.window != 0 ? "_window" + std::to_string(format.window) : "");
}

// A dense f32 array of keys, values, queries or outputs.
struct Tokens {
  explicit Tokens(Shape extent)
      : shape(extent), numbers(shape.tokens * shape.heads * shape.head_size) {}

  Tokens(Shape extent, std::uint64_t seed) : Tokens(extent) {
    test::Random random(seed);
    std::ranges::generate(numbers, [&] { return random.bell(); });
  }

  [[nodiscard]] std::size_t index(std::size_t token, std::size_t head = 0) const {
    return (token * shape.heads + head) * shape.head_size;
  }
  [[nodiscard]] View view(std::size_t first, std::size_t count) const {
    return {numbers.data() + index(first), {count, shape.heads, shape.head_size}};
  }
  [[nodiscard]] View view() const { return view(0, shape.tokens); }
  MutableView target(std::size_t first, std::size_t count) {
    return {numbers.data() + index(first), {count, shape.heads, shape.head_size}};
  }
  MutableView target() { return target(0, shape.tokens); }

  Shape shape;
  std::vector<float> numbers;
};

struct Contents {
  Contents(const Format& format, std::size_t tokens, std::uint64_t seed)
      : keys({tokens, format.heads, format.head_size}, seed), values(keys.shape, ~seed) {}

  explicit Contents(const Cache& cache, std::size_t row = 0)
      : keys({cache.offset(row), cache.format().heads, cache.format().head_size}),
        values(keys.shape) {
    cache.read(0, keys.target(), values.target(), row);
  }

  Tokens keys;
  Tokens values;
};

inline void append_random(Cache& cache, std::size_t tokens, std::uint64_t seed) {
  const Contents added(cache.format(), tokens, seed);
  cache.append(added.keys.view(), added.values.view());
}

inline HostCache filled(const Format& format, std::size_t tokens, std::uint64_t seed = 1) {
  HostCache cache(format);
  append_random(cache, tokens, seed);
  return cache;
}

inline std::string saved(const Cache& cache) {
  std::ostringstream out;
  cache.save(out);
  return out.str();
}

inline void load(Cache& cache, const std::string& bytes) {
  std::istringstream in(bytes);
  cache.load(in);
}

}  // namespace nextok::kv
