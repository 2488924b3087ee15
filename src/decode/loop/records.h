#pragma once

#include "nextok/decode/pick_state.h"
#include "nextok/decode/records.h"
#include "nextok/decode/settings.h"

namespace nextok::decoding {

// With `redact`, the result has no alternatives.
TokenScores scores_of(const Logprobs& logprobs, const Vocabulary& vocabulary, bool redact);

// The pick must have logprobs.
TokenRecord record_of(const Picked& picked, const Vocabulary& vocabulary,
                      const DecodeSettings& settings);

}  // namespace nextok::decoding
