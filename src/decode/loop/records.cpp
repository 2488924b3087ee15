#include "decode/loop/records.h"

namespace nextok::decoding {

TokenScores scores_of(const Logprobs& logprobs, const Vocabulary& vocabulary, bool redact) {
  TokenScores scores = {
      .logprob = logprobs.logprob, .entropy = logprobs.entropy, .margin = logprobs.margin};
  if (!redact) {
    scores.alternatives.reserve(logprobs.top.size());
    for (const auto& [token, logprob] : logprobs.top) {
      scores.alternatives.push_back(
          {.token = token, .bytes = std::string(vocabulary.bytes(token)), .logprob = logprob});
    }
  }
  return scores;
}

TokenRecord record_of(const Picked& picked, const Vocabulary& vocabulary,
                      const DecodeSettings& settings) {
  const bool redact = picked.region == Region::reasoning && !settings.reveal_reasoning;
  return {.token = redact ? std::nullopt : std::optional(picked.token),
          .bytes = redact ? std::string() : std::string(vocabulary.bytes(picked.token)),
          .region = picked.region,
          .raw = scores_of(picked.raw, vocabulary, redact),
          .policy = scores_of(picked.policy, vocabulary, redact)};
}

}  // namespace nextok::decoding
