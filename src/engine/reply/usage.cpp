// What the replies to a request cost, in tokens and in time.

#include <algorithm>
#include <chrono>

#include "nextok/engine/events.h"

namespace nextok {

Usage usage_of(std::span<const Reply> replies) {
  Usage usage;
  for (const Reply& reply : replies) {
    usage.prompt_tokens += reply.choice == 0 ? reply.prompt_tokens : 0;
    usage.cached_tokens += reply.choice == 0 ? reply.cached_tokens : 0;
    usage.completion_tokens += reply.tokens.size();
    usage.reasoning_tokens += reply.reasoning_tokens;
  }
  return usage;
}

Timings timings_of(std::span<const Reply> replies) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  auto first_row = Milliseconds::max();
  Milliseconds last_row = {};
  Milliseconds picking = {};
  double picks = 0;
  double stepped = 0;  // A first token comes from the prefill, and took no step of its own.
  for (const Reply& reply : replies) {
    const std::size_t count = reply.tokens.size() + (reply.end_token ? 1 : 0);
    if (count != 0) {
      first_row = std::min<Milliseconds>(first_row, reply.prefill_time);
      stepped += static_cast<double>(count - 1);
    }
    last_row = std::max<Milliseconds>(last_row, reply.prefill_time + reply.decode_time);
    picking += reply.picking_time;
    picks += static_cast<double>(count);
  }
  first_row = std::min(first_row, last_row);
  const double decode_ms = (last_row - first_row).count();
  return {.prefill_ms = first_row.count(),
          .decode_ms = decode_ms,
          .tokens_per_second = decode_ms > 0 ? stepped * 1e3 / decode_ms : 0,
          .sample_us_per_token = picks > 0 ? picking.count() * 1e3 / picks : 0};
}

std::map<std::string, double> by_name(const Timings& timings) {
  return {{"prefill_ms", timings.prefill_ms},
          {"decode_ms", timings.decode_ms},
          {"tokens_per_second", timings.tokens_per_second},
          {"sample_us_per_token", timings.sample_us_per_token}};
}

}  // namespace nextok
