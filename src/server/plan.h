#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "json/settings.h"
#include "nextok/engine/request.h"
#include "server/routes.h"

namespace nextok::server {

// The prompts of one request, times its `n`.
inline constexpr std::size_t kMostChoices = 128;
inline constexpr std::size_t kMostAlternatives = 20;

// What both generating routes read in the same way.
struct Plan {
  json::Resolved settings;  // With a seed.
  std::size_t choices = 1;
  bool streams = false;
  bool streams_usage = false;
  bool policy_logprobs = false;

  [[nodiscard]] bool has_logprobs() const {
    return settings.decoding.logprob_level == LogprobLevel::tokens;
  }
  [[nodiscard]] const TokenScores& scores_of(const TokenRecord& record) const {
    return policy_logprobs ? record.policy : record.raw;
  }
};

// `implied` has the settings that the route's own fields stand for. Throws InputError.
Plan read_plan(Call& call, const Json& implied);

// Gives a request that has its prompt the rest. Throws HttpError if the prompt is too long.
void apply(Call& call, const Plan& plan, Request& request);

// These throw HttpError. The second spares tokenizing a text that is far too long.
std::size_t reply_room(const Service& service, std::size_t prompt_tokens);
void check_may_fit(const Service& service, std::size_t text_bytes);

// JSON has no infinities. This is OpenAI's stand-in.
inline double finite(double logprob) { return logprob > -9999 ? logprob : -9999; }

// A token's bytes as OpenAI names them: as text, or if they are not UTF-8 as in "bytes:\xe2\x9c".
std::string token_name(std::string_view bytes);

}  // namespace nextok::server
