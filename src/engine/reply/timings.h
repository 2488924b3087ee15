#pragma once

#include <span>

#include "json/text.h"
#include "nextok/engine/request.h"

namespace nextok::engine {

struct Timings {
  double prefill_ms = 0;  // Until the first token's logits, with any wait for a slot.
  double decode_ms = 0;   // From there to the last token.
  double tokens_per_second = 0;
  double sample_us_per_token = 0;
};

// Of one reply, or of several that were asked for together.
Timings timings_of(std::span<const Reply> replies);

json::Json to_json(const Timings& timings);

}  // namespace nextok::engine
