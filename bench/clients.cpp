#include "bench/clients.h"

#include <atomic>
#include <future>
#include <vector>

#include "bench/timing.h"

namespace nextok::bench {

Figures time_clients(const Engine& engine, std::span<const Request> requests, std::size_t clients) {
  // The first pass over the weights reads them from their file.
  engine.generate({.prompt = {0}, .settings = {.max_tokens = 2, .ignore_eos = true}});

  const EngineCounters before = engine.counters();
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> tokens = 0;
  const auto client = [&] {
    for (std::size_t index = next++; index < requests.size(); index = next++) {
      tokens += engine.generate(requests[index], [](const Step&) { return true; }).tokens.size();
    }
  };
  const double microseconds = microseconds_of([&] {
    std::vector<std::future<void>> threads(clients);
    for (std::future<void>& thread : threads) {
      thread = std::async(std::launch::async, client);
    }
    for (std::future<void>& thread : threads) {
      thread.get();
    }
  });
  const auto replied = static_cast<double>(tokens);
  return {{"reply tokens", replied, "tokens"},
          {"steps", static_cast<double>(engine.counters().steps - before.steps), "passes"},
          {"time", microseconds / 1e6, "s"},
          {"throughput", 1e6 * replied / microseconds, "tokens/s"}};
}

}  // namespace nextok::bench
