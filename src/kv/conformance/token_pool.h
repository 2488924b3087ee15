#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <vector>

#include "nextok/kv/cache.h"

namespace nextok::kv {

using TokenIds = std::vector<std::size_t>;

// The conformance test's tokens: random keys and values, and what each reads back as when it is
// alone in a new cache. It must read back as the same wherever else it is put. Faults are thrown.
class TokenPool {
 public:
  static constexpr std::size_t kSize = 61;

  TokenPool(const std::function<std::unique_ptr<Cache>()>& make, std::mt19937_64& random);

  [[nodiscard]] const Format& format() const { return format_; }

  // `arrangement` is any number, and picks the strides of the views.
  void append(Cache& cache, std::size_t row, std::span<const std::size_t> ids,
              std::uint64_t arrangement) const;
  void expect(const Cache& cache, std::size_t row, std::size_t first,
              std::span<const std::size_t> ids, std::uint64_t arrangement) const;

 private:
  [[nodiscard]] std::vector<float> read(const Cache& cache, std::size_t row, std::size_t first,
                                        std::size_t tokens, std::uint64_t arrangement) const;

  Format format_;
  std::size_t token_floats_;   // A token is its keys, then its values.
  std::vector<float> given_;   // [kSize][token_floats_]
  std::vector<float> stored_;  // Likewise.
};

}  // namespace nextok::kv
