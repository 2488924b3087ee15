#include "server/monitoring/metrics.h"

#include <fmt/format.h>

namespace nextok::server {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP nextok_{0} {2}\n# TYPE nextok_{0} {1}\n", name, type, help);
}

std::string scalar(std::string_view name, std::uint64_t value, std::string_view help) {
  return heading(name, name.ends_with("_total") ? "counter" : "gauge", help) +
         fmt::format("nextok_{} {}\n", name, value);
}

}  // namespace

void Metrics::Histogram::add(std::chrono::duration<double> time) {
  for (std::size_t index = 0; index < kBounds.size(); ++index) {
    cumulative_counts_.at(index) += time.count() <= kBounds.at(index) ? 1U : 0U;
  }
  ++count_;
  sum_ += time.count();
}

std::string Metrics::Histogram::text(std::string_view name, std::string_view help) const {
  std::string lines = heading(name, "histogram", help);
  for (std::size_t index = 0; index < kBounds.size(); ++index) {
    lines += fmt::format("nextok_{}_bucket{{le=\"{}\"}} {}\n", name, kBounds.at(index),
                         cumulative_counts_.at(index));
  }
  return lines + fmt::format(
                     "nextok_{0}_bucket{{le=\"+Inf\"}} {1}\nnextok_{0}_sum {2}\n"
                     "nextok_{0}_count {1}\n",
                     name, count_, sum_);
}

void Metrics::count_response(std::string_view route, int status) {
  const std::scoped_lock lock(mutex_);
  ++responses_[{route, status}];
}

void Metrics::count_reply(const Reply& reply) {
  if (reply.tokens.empty() && !reply.end_token) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  first_token_time_.add(reply.prefill_time);
  reply_time_.add(reply.prefill_time + reply.decode_time);
}

std::string Metrics::text(const Engine& engine, std::size_t in_flight) const {
  const EngineCounters counters = engine.counters();
  std::string lines =
      scalar("requests_in_flight", in_flight,
             "Requests that have arrived and are not yet answered.") +
      scalar("slots", engine.info().parallel, "Sequences that can be decoded at once.") +
      scalar("sequences_running", counters.running, "Sequences in the last step.") +
      scalar("sequences_waiting", counters.waiting,
             "Sequences that wait for their turn, or for memory.") +
      scalar("cache_memory_bytes", engine.info().cache_memory, "The budget for all caches.") +
      scalar("cache_bytes", counters.cache_bytes, "Held by all caches, with shared pages once.") +
      scalar("idle_cache_bytes", counters.idle_cache_bytes, "Held by caches that await reuse.") +
      scalar("steps_total", counters.steps, "Forward passes.") +
      scalar("evaluated_tokens_total", counters.evaluated_tokens, "Tokens given to the model.") +
      scalar("cached_tokens_total", counters.cached_tokens, "Prompt tokens that a cache held.") +
      scalar("generated_tokens_total", counters.generated_tokens, "Tokens picked.") +
      scalar("evictions_total", counters.evictions, "Caches dropped to make room.") +
      heading("requests_total", "counter", "Requests by route and status; 499 is a disconnect.");
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, count] : responses_) {
    lines += fmt::format("nextok_requests_total{{route=\"{}\",status=\"{}\"}} {}\n", key.first,
                         key.second, count);
  }
  return lines + first_token_time_.text("first_token_seconds", "Until a reply's first token.") +
         reply_time_.text("reply_seconds", "Until a reply's last token.");
}

}  // namespace nextok::server
