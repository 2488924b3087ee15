#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "nextok/engine/engine.h"

namespace nextok::server {

// The counters and histograms behind /metrics. Thread-safe.
class Metrics {
 public:
  // `route` is one of a few constants, and never a client's own path.
  void count_response(std::string_view route, int status);
  void count_reply(const Reply& reply);

  // In Prometheus's text format.
  [[nodiscard]] std::string text(const Engine& engine, std::size_t in_flight) const;

 private:
  class Histogram {
   public:
    void add(std::chrono::duration<double> time);
    [[nodiscard]] std::string text(std::string_view name, std::string_view help) const;

   private:
    static constexpr std::array kBounds = {0.01, 0.025, 0.05, 0.1,  0.25, 0.5,  1.0,
                                           2.5,  5.0,   10.0, 30.0, 60.0, 300.0};
    std::array<std::uint64_t, kBounds.size()> cumulative_counts_ = {};
    std::uint64_t count_ = 0;
    double sum_ = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string_view, int>, std::uint64_t> responses_;
  Histogram first_token_time_;
  Histogram reply_time_;
};

}  // namespace nextok::server
