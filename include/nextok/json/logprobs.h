#pragma once

#include "nextok/decode/records.h"
#include "nextok/json/text.h"
#include "nextok/sampling/logprobs.h"

namespace nextok::json {

// {"token": 5, "logprob": -0.1, "top_logprobs": [{"token": 5, "logprob": -0.1}, ...]}
Json write(Token token, const Logprobs& logprobs);

// As docs/reference/logprobs.md shows. JSON has no infinities, so an infinite margin or logprob is
// null.
Json write(const LogprobReport& report);

// Gives back what write() was given. Throws InputError for JSON of another shape.
LogprobReport read_logprob_report(const Json& value);

}  // namespace nextok::json
