#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <numeric>
#include <vector>

namespace nextok::bench {

template <class Call>
double microseconds_of(const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

// Keeps the optimiser from removing the work behind a value that nothing reads.
template <class Value>
void do_not_optimize(const Value& value) {
  asm volatile("" : : "g"(&value) : "memory");
}

class Samples {
 public:
  void add(double value) { values_.push_back(value); }

  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] double total() const { return std::reduce(values_.begin(), values_.end()); }
  [[nodiscard]] double mean() const { return total() / static_cast<double>(size()); }
  [[nodiscard]] double median() const { return quantile(0.5); }

  [[nodiscard]] double quantile(double share) const {
    std::vector<double> sorted = values_;
    std::ranges::sort(sorted);
    return sorted[static_cast<std::size_t>(share * static_cast<double>(size()))];
  }

 private:
  std::vector<double> values_;
};

}  // namespace nextok::bench
